molt_host_part(base)
