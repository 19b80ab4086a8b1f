molt_host_part(upgrade)
