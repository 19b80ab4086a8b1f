#!/usr/bin/python3
"""The other end of a WebSocket, by a library that shares no code with the node. It prints what it sees.

websocket_peer.py talk|listen URL [CA_FILE]
websocket_peer.py serve PORT
"""
import asyncio
import ssl
import sys

from websockets.client import WebSocketClientProtocol, connect
from websockets.exceptions import ConnectionClosed
from websockets.server import WebSocketServerProtocol, serve


async def talk(server: WebSocketClientProtocol) -> None:
    messages: list[str | bytes] = ["héllo", b"\x00\xff", "", b"x" * 100_000]
    for message in messages:
        await server.send(message)
        print(await server.recv() == message)
    await server.send(["frag", "men", "ted"])
    print(await server.recv())
    await (await server.ping())
    await server.send(b"x" * 100_001)
    await server.recv()


async def visit(action: str, url: str, ca_file: str | None = None) -> None:
    tls = ssl.create_default_context(cafile=ca_file) if ca_file else None
    async with connect(url, ssl=tls) as server:
        try:
            if action == "talk":
                await talk(server)
            while True:
                print(repr(await server.recv()), flush=True)
        except ConnectionClosed:
            print("closed" if action == "talk" else f"closed {server.close_code} {server.close_reason}")


async def answer_once(client: WebSocketServerProtocol) -> None:
    await client.send(f"{client.path} {await client.recv()!r}")


async def run_server(port: int) -> None:
    async with serve(answer_once, "127.0.0.1", port):
        await asyncio.sleep(120)


if __name__ == "__main__":
    asyncio.run(run_server(int(sys.argv[2])) if sys.argv[1] == "serve" else visit(*sys.argv[1:]))
