"""The tour of docs/arena.md, in a browser. With ARENA_SCREENSHOT=FILE, it saves a picture of its end."""
import itertools
import json
import math
import os
import re
import unittest
from pathlib import Path
from typing import Any

from browser import Browser
from nodes import BUILD, ROOT, Node, arena_config, eventually
from playing import check_ticks, fly, heard, log_in, open_page, players, score, ticks

MARKUP = '<img src=x>"\\&amp;'


def drifting_orbs(frames: list[Any]) -> int:
    """How many orbs made four short steps in a row. One that is taken jumps, once."""
    count = 0
    for path in zip(*(tick["orbs"] for tick in ticks(frames))):
        count += "ssss" in "".join("s" if 0 < math.dist(*step) < 20 else "-" for step in itertools.pairwise(path))
    return count


class Tour(unittest.TestCase):
    def test_the_docs_make_the_edits_that_are_tested(self) -> None:
        tour = (ROOT / "docs/arena.md").read_text()
        self.assertIn("sed -i 's/magnet_range = 0/magnet_range = 220/' examples/arena/rules.hpp", tour)
        self.assertIn("sed -i 's/^void dash.*/& Player* volatile rival = nullptr; rival->stunned = 1;/' "
                      "examples/arena/world.cpp", tour)

    def test_a_map_that_crashes_on_a_dash_goes_back_and_the_player_plays_on(self) -> None:
        with Node(arena_config()) as node, Browser() as browser:
            open_page(browser, f"http://{node.address()}/")
            log_in(browser, "Ada", "secret")
            eventually(lambda: "Ada" in browser.texts("#leaders .you bdi"))
            connections = node.ctl("state", "map-1")["accounts"]

            node.install(BUILD / "fixtures/arena_broken/arena_map.so")
            node.ctl("upgrade", "arena_map", "--trial", "10min")
            before = score(browser)
            fly(browser, node, lambda: score(browser) > before)
            earned = score(browser)
            self.assertTrue(node.current("arena_map")["isolated"])
            browser.key("keyDown", " ")
            browser.key("keyUp", " ")

            eventually(lambda: node.current("arena_map")["generation"] == 1)
            self.assertIn("map-1 crashed in NetFrame: SIGSEGV", node.current("arena_map")["note"])
            eventually(lambda: re.search(r"stack of map-1: #0 .*arena::dash.* at .*world.cpp:\d+", node.log()))
            self.assertGreaterEqual(players(node)["Ada"]["score"], earned)
            self.assertEqual(node.ctl("state", "map-1")["accounts"], connections)

            def dashes() -> bool:
                for action in ("keyDown", "keyUp"):
                    browser.key(action, " ")
                return bool(players(node)["Ada"]["recharging"] > 0)

            browser.key("keyDown", "d")
            eventually(dashes)
            self.assertRegex(browser.texts("#status")[0], "connected for .* 1 live upgrade$")
            self.assertEqual(browser.run("return news.textContent"), "Rolled back live")
            check_ticks(self, heard(browser))
            self.assertEqual(browser.errors(), [])

    def test_a_rule_changes_with_nobody_disconnected_and_every_score_kept(self) -> None:
        with Node(arena_config()) as node, Browser() as browser:
            open_page(browser, f"http://{node.address()}/")
            log_in(browser, "a name that is far too long", "secret")
            eventually(lambda: browser.texts("#problem") == ["A name has 1 to 20 characters."])
            log_in(browser, "Ada", "secret")
            eventually(lambda: "Ada" in browser.texts("#leaders .you bdi"))
            self.assertEqual(browser.texts("#login"), [])
            self.assertIn("Magnet range0", browser.texts("#rules div"))

            picture = os.environ.get("ARENA_SCREENSHOT")
            prefix = "bot" if picture else MARKUP
            node.ctl("launch", "arena_bots", "--name", "bots", "--config",
                     json.dumps({"server": f"ws://{node.address()}", "count": 4, "prefix": prefix}))
            eventually(lambda: {f"{prefix} {n}" for n in range(1, 5)} <= set(browser.texts("#leaders bdi")))
            self.assertEqual(browser.texts("img"), [])
            fly(browser, node, lambda: score(browser) >= (25 if picture else 1))

            before, connections = players(node), node.ctl("state", "map-1")["accounts"]
            node.install(BUILD / "fixtures/arena/arena_map.so")
            self.assertEqual(node.ctl("upgrade", "arena_map")["moved"], 1)
            after = players(node)

            eventually(lambda: browser.texts("#news") == ["Upgraded live · Magnet range 0 → 220"])
            self.assertEqual(browser.texts("#rules .changed"), ["Magnet range220"])
            self.assertEqual(after.keys(), before.keys())
            for name, player in before.items():
                self.assertEqual(after[name]["id"], player["id"])
                self.assertGreaterEqual(after[name]["score"], player["score"])

            def orbs_drift() -> bool:
                frames = heard(browser)
                upgraded = next(n for n, frame in enumerate(frames) if frame.get("magnet") == 220)
                self.assertEqual(drifting_orbs(frames[:upgraded]), 0)
                return drifting_orbs(frames[upgraded:]) > 0

            eventually(orbs_drift)
            eventually(lambda: score(browser) > after["Ada"]["score"])
            if picture:
                fly(browser, node, lambda: math.dist(players(node)["Ada"]["at"].values(), (800, 450)) < 200,
                    {"x": 800, "y": 450})
                browser.screenshot(Path(picture))

            self.assertEqual(node.ctl("state", "map-1")["accounts"], connections)
            bots = node.ctl("state", "bots")
            self.assertEqual((bots["playing"], bots["closed"], bots["gaps"]), (4, 0, 0))
            self.assertRegex(browser.texts("#status")[0], "connected for .* 1 live upgrade$")
            check_ticks(self, heard(browser))
            self.assertEqual(browser.errors(), [])

            node.ctl("rollback", "arena_map")
            eventually(lambda: browser.texts("#news") == ["Rolled back live · Magnet range 220 → 0"])
            node.stop()
            eventually(lambda: browser.texts("#problem") == ["The map has closed."])
            self.assertEqual(browser.texts("#news, #notice"), [])
            self.assertEqual(browser.run("return document.activeElement.id"), "password")
            eventually(lambda: score(browser) == next(
                row[3] for row in ticks(heard(browser))[-1]["players"] if row[0] == after["Ada"]["id"]))
            last = score(browser)
            node.start()
            self.assertEqual(node.ctl("state", "account/ada")["points"], last)
            self.assertIn(f"Ada left with {last} points: closing", node.audit())


if __name__ == "__main__":
    unittest.main()
