molt_host_part(loader)
