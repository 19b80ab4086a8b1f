"""The tour's broken map, shipped as a trial to 2,000 bots."""
import json
import unittest

from nodes import BARE, BUILD, CHEAP_HASH, Node, arena_config, eventually

PLAYERS = 2000
MAPS = [f"map-{n}" for n in range(1, 41)]


def scores(node: Node) -> dict[str, int]:
    return {player["name"]: player["score"]
            for name in MAPS for _, player in node.ctl("state", name)["world"]["players"]}


class Crowd(unittest.TestCase):
    def test_nobody_is_disconnected_misses_a_tick_or_loses_a_point(self) -> None:
        login = f"map_size = {PLAYERS // len(MAPS)}, max_logins = {PLAYERS}, {CHEAP_HASH}"
        with Node(arena_config(login)) as server, Node(BARE + "workers = 1\n") as clients:
            clients.ctl("launch", "arena_bots", "--name", "bots", "--config",
                        json.dumps({"server": f"ws://{server.address()}", "count": PLAYERS}))
            eventually(lambda: clients.ctl("state", "bots")["playing"] == PLAYERS, 120)
            server.install(BUILD / "fixtures/arena_broken/arena_map.so")

            for crashes in (1, 2, 3):
                before = scores(server)
                # Some bot may dash before the last map has moved, and then the command itself fails.
                server.try_ctl("upgrade", "arena_map", "--trial", "10min")
                eventually(lambda: (row := server.current("arena_map"))["crashes"] == crashes and not row["isolated"])
                after = scores(server)
                self.assertEqual(len(after), PLAYERS)
                self.assertEqual([name for name, score in before.items() if after[name] < score], [])
                self.assertEqual({row["generation"] for row in server.ctl("list", "--module", "arena_map")}, {1})

            ticks = clients.ctl("state", "bots")["ticks"]
            eventually(lambda: clients.ctl("state", "bots")["ticks"] > ticks + 5 * PLAYERS)
            bots = clients.ctl("state", "bots")
            self.assertEqual((bots["playing"], bots["closed"], bots["gaps"]), (PLAYERS, 0, 0))
            self.assertEqual(server.log().count("its services go back to the previous build"), 3)


if __name__ == "__main__":
    unittest.main()
