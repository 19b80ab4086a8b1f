molt_host_part(tls OpenSSL::SSL)
