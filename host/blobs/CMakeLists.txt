molt_host_part(blobs)
