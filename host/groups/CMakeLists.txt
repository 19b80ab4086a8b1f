molt_host_part(groups)
