molt_host_part(wire)
