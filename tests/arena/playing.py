"""Plays the arena's page in a browser, and watches what reaches it."""
import base64
import itertools
import math
import unittest
from collections.abc import Callable
from typing import Any

import msgpack
from browser import Browser
from nodes import Node, eventually

# The data frames of all its sockets, and the size of the last name that it has drawn, in CSS pixels.
WATCH = """
window.heard = [];
window.WebSocket = class extends WebSocket {
  constructor(url, protocol) {
    super(url, protocol);
    this.addEventListener('message', ({data}) => {
      const frame = new Uint8Array(data);
      if (frame[0] === 3 && this.readyState === this.OPEN) heard.push(btoa(String.fromCharCode(...frame.slice(1))));
    });
  }
};
const {fillText} = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function(...words) {
  window.nameSize = parseFloat(this.font.match(/[\\d.]+px/)) * this.getTransform().a / devicePixelRatio;
  fillText.apply(this, words);
};
"""


def open_page(browser: Browser, url: str) -> None:
    browser.ask("/url", url=url)
    browser.run(WATCH)


def heard(browser: Browser) -> list[Any]:
    """Each push, with its name in lower case as `type`."""
    frames = (msgpack.unpackb(base64.b64decode(frame)) for frame in browser.run("return heard"))
    return [{"type": frame[1].lower(), **frame[2]} for frame in frames if frame[0] == 2]


def ticks(frames: list[Any]) -> list[Any]:
    return [frame for frame in frames if frame["type"] == "tick"]


def log_in(browser: Browser, name: str, password: str) -> None:
    browser.fill("#name", name)
    browser.fill("#password", password)
    browser.click("#play")


def world(node: Node) -> Any:
    return node.ctl("state", "map-1")["world"]


def players(node: Node) -> dict[str, Any]:
    return {player["name"]: {"id": id, **player} for id, player in world(node)["players"]}


def score(browser: Browser) -> int:
    return int(browser.texts("#score")[0])


def fly(browser: Browser, node: Node, until: Callable[[], bool], goal: Any = None) -> None:
    """Holds the keys that lead Ada to the goal, or else to the nearest orb."""
    held: set[str] = set()

    def steer() -> bool:
        nonlocal held
        now = world(node)
        at = next(player["at"] for _, player in now["players"] if player["name"] == "Ada")
        dx, dy = min(((place["x"] - at["x"], place["y"] - at["y"]) for place in ([goal] if goal else now["orbs"])),
                     key=lambda way: math.hypot(*way), default=(0, 0))
        done = until()
        wanted = {key for key, far in zip("dasw", (dx, -dx, dy, -dy)) if far > 10 and not done}
        for key in held ^ wanted:
            browser.key("keyDown" if key in wanted else "keyUp", key)
        held = wanted
        return done

    eventually(steer)


def check_ticks(test: unittest.TestCase, frames: list[Any]) -> None:
    """None is missing or comes twice, and no score falls."""
    for earlier, later in itertools.pairwise(ticks(frames)):
        test.assertEqual(later["n"], earlier["n"] + 1)
        for was, now in zip(earlier["players"], later["players"]):
            test.assertEqual(now[0], was[0])
            test.assertGreaterEqual(now[3], was[3])
