molt_host_part(entity)
