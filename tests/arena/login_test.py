"""The way from the gate to a map, with the real store and WebSocket clients."""
import asyncio
import contextlib
import json
import os
import signal
import sqlite3
import unittest
import urllib.error
import urllib.request
from typing import Any

import websockets.client
from nodes import CHEAP_HASH, PATIENCE, Node, arena_config, eventually

Client = websockets.client.WebSocketClientProtocol


async def expect(client: Client, *types: str) -> Any:
    """The next frame of one of these types."""
    async with asyncio.timeout(PATIENCE):
        while (frame := json.loads(await client.recv()))["type"] not in types:
            pass
    return frame


class Login(unittest.IsolatedAsyncioTestCase):
    def start(self, login: str = CHEAP_HASH, isolated: tuple[str, ...] = ()) -> None:
        config = arena_config(login).replace('.db"', '.db", lock_timeout = "1m"')
        config += "".join(f'[[module]]\nname = "{name}"\nisolate = true\nhang_after = "5min"\n' for name in isolated)
        self.node = self.enterContext(Node(config))
        self.address = self.node.address()
        asyncio.get_running_loop().slow_callback_duration = PATIENCE  # Node's functions block

    def restart(self) -> None:
        self.node.stop()
        self.node.start()
        self.address = self.node.address()

    def get(self, path: str) -> Any:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://{self.address}{path}", timeout=PATIENCE) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            with error:
                return error.code

    async def connect(self) -> Client:
        client = await websockets.client.connect(f"ws://{self.address}/", max_queue=None)
        self.addAsyncCleanup(client.close)
        return client

    async def attempt(self, first_frame: str | bytes) -> tuple[Client, int | str]:
        """The client, and its map's number or why it was turned away."""
        client = await self.connect()
        await client.send(first_frame)
        answer = await expect(client, "welcome", "bye")
        return client, answer.get("map") or answer["why"]

    async def log_in(self, name: str, password: str = "secret") -> tuple[Client, int | str]:
        return await self.attempt(f"login\n{name}\n{password}")

    async def test_an_account_needs_its_password_also_after_a_restart(self) -> None:
        self.start("drones = 0")  # with the default hash
        self.assertEqual((await self.log_in("Ada", "open sesame"))[1], 1)
        self.restart()
        self.assertEqual((await self.log_in("ada", "open Sesame"))[1], "wrong_password")
        client, _ = await self.log_in("  ADA ", "open sesame")
        self.assertEqual((await expect(client, "joined"))["players"], [[1, "Ada", False]])
        eventually(lambda: sum("Ada logged in" in line for line in self.node.audit()) == 2)

        self.assertTrue(self.node.ctl("state", "account/ada")["hash"].startswith("$argon2id$v=19$m=19456"))
        self.assertRegex("\n".join(self.node.audit()),
                         r"(?s)Ada registered from 127\.0\.0\.1.*ada was refused from .*wrong_password.*Ada logged in")
        for file in self.node.config.parent.rglob("*"):
            if file.name.startswith(("arena.db", "audit")):
                self.assertNotIn(b"sesame", file.read_bytes())

    async def test_accounts_that_are_plain_records_carry_over_each_with_its_own_password(self) -> None:
        self.start()
        records = {"ada": "Ada", "Émile": "Émile", "émile": "émile", "\u200b": "\u200b", "bo": "Bo"}
        for n, (key, name) in enumerate(records.items()):
            await self.log_in(f"donor {n}", f"password {n}")
            hash = self.node.ctl("state", f"account/donor {n}")["hash"]
            self.node.call("store", "Put", key=f"account/{key}", value={"name": name, "hash": hash})
            if name != "Bo":
                self.node.call("store", "Put", key=f"score/{key}", value={"points": 700 + n, "newer": True})
        crowd = [{"key": f"account/player {n}", "value": {"name": f"Player {n}", "hash": hash}} for n in range(501)]
        self.node.call("store", "Batch", writes=crowd)
        # As if an earlier start had been cut short.
        self.node.call("account/bo", "Register", account={"name": "Bo", "hash": hash, "origin": "account/bo"})
        self.restart()

        for n, name in enumerate(records.values()):
            self.assertEqual((await self.log_in(name, "another"))[1], "wrong_password")
            self.assertEqual((await self.log_in(name, f"password {n}"))[1], 1)
            eventually(lambda: f"{name} joined with {0 if name == 'Bo' else 700 + n} points" in self.node.audit())
        self.assertEqual((await self.log_in("ÉMILE", "password 1"))[1], 1)
        self.assertEqual((await self.log_in("ａｄａ", "a newcomer's"))[1], "wrong_password")
        self.assertEqual(self.get("/scores/PLAYER%20500"), {"name": "Player 500", "points": 0})
        self.assertEqual([self.get(path) for path in ("/scores/nobody", "/scores/%09", "/other")], [404] * 3)
        for prefix in ("account/", "score/"):
            self.assertEqual(self.node.call("store", "Scan", prefix=prefix)["entries"], [])
        self.assertEqual(self.node.call("account/EXACT bo", "GetAccount")["hash"], "")

    async def test_names_that_look_the_same_are_one_account(self) -> None:
        self.start()
        for first, *others in [("Émile", "éMILE", "E\u0301mile", "É\u200bmile"), ("Straße 1", "STRASSE\u00a0 １"),
                               ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"), ("é" * 20, "e\u0301" * 20)]:
            self.assertEqual((await self.log_in(first, "mine"))[1], 1)
            for other in others:
                self.assertEqual((await self.log_in(other, "not mine"))[1], "wrong_password", other)

    async def test_bad_logins_are_told_why(self) -> None:
        self.start()
        for frame, why in [("steer 1 1", "bad_frame"), ("", "bad_frame"), ("login\nAda", "bad_frame"),
                           ("login\n \nsecret", "bad_name"), (f"login\n{'é' * 21}\nsecret", "bad_name"),
                           ("login\na\x1b[2Jb\nsecret", "bad_name"), (b"login\n\xff\nsecret", "bad_name"),
                           *((f"login\n{name}\nsecret", "bad_name") for name in (
                               "a\tb", "\u200b\u200d", "\u3164", "\u2800", "\u0301", "\u3000", "a\u202eb", "ﷺ" * 20)),
                           ("login\nAda\n", "bad_password"), (f"login\nAda\n{'x' * 257}", "bad_password"),
                           (f"login\nAda\n{'語' * 257}", "bad_password")]:
            client, answer = await self.attempt(frame)
            self.assertEqual(answer, why, frame)
            await asyncio.wait_for(client.wait_closed(), PATIENCE)
        self.assertEqual([line for line in self.node.audit() if "registered" in line], [])
        self.assertEqual((await self.log_in("🦀" * 20, "🦀" * 256))[1], 1)

    async def test_a_silent_client_is_closed(self) -> None:
        self.start(CHEAP_HASH + ', login_timeout = "50ms"')
        self.assertEqual((await expect(await self.connect(), "bye"))["why"], "too_slow")
        eventually(lambda: not self.node.ctl("state", "login")["visitors"])

    async def test_of_those_who_race_for_a_name_one_gets_it(self) -> None:
        self.start("drones = 0")  # with the default hash
        outcomes = await asyncio.gather(*(self.log_in("Ada", f"password {n}") for n in range(3)))
        self.assertCountEqual([answer for _, answer in outcomes], [1, "wrong_password", "wrong_password"])

    async def test_maps_fill_in_turn_and_seats_outlast_an_upgrade(self) -> None:
        self.start(CHEAP_HASH + ", map_size = 2, max_maps = 2")
        seated = [await self.log_in(name) for name in "abcd"]
        self.assertEqual([number for _, number in seated], [1, 1, 2, 2])
        for module in ("arena_login", "gate", "store"):
            self.assertEqual(self.node.upgrade_to_rebuilt(module)["moved"], 1)
        self.assertEqual((await self.log_in("e"))[1], "full")

        self.assertEqual((await self.log_in("c"))[1], 2)
        self.assertEqual((await expect(seated[2][0], "bye"))["why"], "replaced")
        await seated[0][0].close()
        eventually(lambda: "a" not in self.node.ctl("state", "login")["maps"][0][1])
        self.assertEqual((await self.log_in("e"))[1], 1)

        self.node.ctl("kill", "map-2")
        await asyncio.wait_for(seated[3][0].wait_closed(), PATIENCE)
        eventually(lambda: len(self.node.ctl("state", "login")["maps"]) == 1)
        self.assertEqual((await self.log_in("d"))[1], 3)

    async def test_those_who_go_during_their_login_leave_no_seat(self) -> None:
        self.start()
        for n in range(20):
            client = await self.connect()
            await client.send(f"login\nhasty {n}\nsecret")
            client.transport.close()
            await client.wait_closed()
        eventually(lambda: self.node.call("gate", "GateStatus")["clients"] == 0)
        client, _ = await self.log_in("last")

        def only_one_is_left() -> bool:
            login = self.node.ctl("state", "login")
            return not login["visitors"] and [seats for _, seats in login["maps"]] == [{"last": 1}]

        eventually(only_one_is_left)

    async def test_a_crowd_of_logins_is_refused_until_it_clears(self) -> None:
        self.start(CHEAP_HASH + ", max_logins = 1")
        with contextlib.closing(sqlite3.connect(self.node.config.parent / "arena.db")) as another_program:
            another_program.execute("BEGIN IMMEDIATE")  # so that the first registration cannot end
            attempts = asyncio.as_completed([self.log_in("Ada"), self.log_in("Bo")])
            self.assertEqual((await next(attempts))[1], "busy")
        self.assertEqual((await next(attempts))[1], 1)
        self.assertEqual((await self.log_in("Cy"))[1], 1)

    def signal(self, module: str, number: int) -> None:
        os.kill(self.node.current(module)["pid"], number)

    async def test_a_crash_of_the_login_turns_away_those_whom_it_was_checking(self) -> None:
        self.start(isolated=("arena_login",))
        with contextlib.closing(sqlite3.connect(self.node.config.parent / "arena.db")) as another_program:
            another_program.execute("BEGIN IMMEDIATE")
            client = await self.connect()
            await client.send("login\nAda\nsecret")
            eventually(lambda: len(self.node.ctl("list", "--module", "arena_account")) == 2)
            self.signal("arena_login", signal.SIGKILL)
            self.assertEqual((await expect(client, "welcome", "bye"))["why"], "unavailable")
        self.assertEqual((await self.log_in("Ada"))[1], 1)

    async def test_a_crash_of_a_map_while_it_loads_a_score_still_lets_that_player_in(self) -> None:
        self.start(CHEAP_HASH + ', save_every = "1h"', isolated=("arena_map", "arena_account"))
        await self.log_in("Ada")
        self.signal("arena_map", signal.SIGSTOP)
        client = await self.connect()
        await client.send("login\nBo\nsecret")
        eventually(lambda: any("Bo logged in" in line for line in self.node.audit()))
        self.signal("arena_account", signal.SIGSTOP)
        self.signal("arena_map", signal.SIGCONT)
        eventually(lambda: self.node.ctl("stat", "map-1")["calls"] == 1)
        self.signal("arena_map", signal.SIGKILL)
        eventually(lambda: self.node.current("arena_map")["crashes"] == 1)
        self.signal("arena_account", signal.SIGCONT)
        self.assertEqual((await expect(client, "welcome", "bye"))["type"], "welcome")

    async def test_without_the_store_nobody_gets_in_until_it_is_back(self) -> None:
        self.start()
        self.node.ctl("stop", "store")
        self.assertEqual((await self.log_in("Ada"))[1], "unavailable")
        self.node.ctl("launch", "store", "--name", "store", "--config", '{"path": "arena.db"}')
        self.assertEqual((await self.log_in("Ada"))[1], 1)


if __name__ == "__main__":
    unittest.main()
