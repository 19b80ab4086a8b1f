molt_host_part(sched)
