#!/usr/bin/python3
"""Asks site.cpp a few things with Python's own client, and prints what it sees.

http_peer.py PORT CA_FILE
"""
import http.client
import ssl
import sys

server = http.client.HTTPSConnection("localhost", int(sys.argv[1]),
                                     context=ssl.create_default_context(cafile=sys.argv[2]))
sockets = set()


def ask(method: str, path: str, body: str | list[bytes] | None = None) -> tuple[int, str]:
    server.request(method, path, iter(body) if isinstance(body, list) else body)
    sockets.add(server.sock)
    response = server.getresponse()
    return response.status, response.read().decode()


print(*ask("POST", "/order", '{"id": 9007199254740993}'))
print(*ask("POST", "/body", [b"chu", b"nks"]))
print(*ask("HEAD", "/count"))
status, text = ask("GET", "/upload")
print(status, len(text))
print(ask("POST", "/order", "[]")[0])
print(len(sockets), "connection")
