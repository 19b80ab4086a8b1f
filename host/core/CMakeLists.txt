molt_host_part(core)
