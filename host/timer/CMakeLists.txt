molt_host_part(timer)
