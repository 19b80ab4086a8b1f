#!/usr/bin/python3
"""Calls Greeting on a service with nothing but a socket and docs/cluster.md: client.py PORT NODE SERVICE TEXT"""
import secrets
import socket
import struct
import sys
from typing import BinaryIO, Iterator

PACKET = struct.Struct(">4sIQQQQQ")
FRAME = struct.Struct(">BBIQQQQQ")
CALL, REPLY, FAILURE = 1, 3, 4


def message_type(name: str) -> int:
    value = 14695981039346656037
    for byte in name.encode():
        value = (value ^ byte) * 1099511628211 % 2**64
    return value


def short_text(text: str) -> bytes:
    """MessagePack, for up to 31 bytes."""
    return bytes([0xA0 + len(text.encode())]) + text.encode()


def messages(server: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    for line in server:
        if line.startswith(b"MSG "):
            yield line.split()[1], server.read(int(line.split()[-1]) + 2)[:-2]


def main(port: str, node: str, service: str, text: str) -> int:
    own = secrets.randbits(64) | 1
    link = socket.create_connection(("127.0.0.1", int(port)), timeout=30)
    link.sendall(b'CONNECT {"verbose":false}\r\nSUB molt.molt.hello 1\r\nSUB molt.molt.to.%x.packet 2\r\n' % own)
    incoming = messages(link.makefile("rb"))

    hello = next(data for _, data in incoming if short_text("name") + short_text(node) in data)
    far = int.from_bytes(hello.partition(short_text("node") + b"\xcf")[2][:8], "big")

    payload = b"\x81" + short_text("text") + short_text(text)
    frame = FRAME.pack(CALL, len(service.encode()), len(payload), 0, own, 1, message_type("Greeting"), 42)
    packet = PACKET.pack(b"MOLT", 1, own, 1, 0, 0, 0) + frame + service.encode() + payload
    link.sendall(b"PUB molt.molt.to.%x.packet %d\r\n%s\r\n" % (far, len(packet), packet))

    for subject, data in incoming:
        frames = data[PACKET.size:] if subject.endswith(b".packet") else b""
        while frames:
            kind, name_size, size, _, _, _, _, call = FRAME.unpack_from(frames)
            start = FRAME.size + name_size
            body, frames = frames[start:start + size], frames[start + size:]
            if kind in (REPLY, FAILURE) and call == 42:
                print(body[1:].decode() if kind == REPLY else body.decode())
                return 0 if kind == REPLY else 1
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
