"""The page on phones, and on connections that go wrong."""
import contextlib
import json
import os
import signal
import socket
import subprocess
import unittest
from collections.abc import Iterator
from pathlib import Path

from browser import Browser
from nodes import CHEAP_HASH, PATIENCE, Node, arena_config, eventually
from playing import check_ticks, fly, heard, log_in, open_page, players, score, ticks

NOTICE = ["The server does not answer. Reconnecting…"]


@contextlib.contextmanager
def tunnel(port: int, to: str) -> Iterator[None]:
    """Forwards a loopback port, and at its end cuts all that goes through."""
    command = ["socat", f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,nodelay", f"TCP:{to},nodelay"]
    with subprocess.Popen(command, process_group=0, stderr=subprocess.DEVNULL) as relay:
        try:
            def is_listening() -> bool:
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            eventually(is_listening)
            yield
        finally:
            os.killpg(relay.pid, signal.SIGKILL)


@contextlib.contextmanager
def frozen(node: Node) -> Iterator[None]:
    node.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        node.process.send_signal(signal.SIGCONT)


class Page(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(Browser())

    def start(self, config: str = "") -> None:
        self.node = self.enterContext(Node(config or arena_config(CHEAP_HASH)))
        self.addCleanup(self.browser.ask, "/url", url="about:blank")
        self.browser.resize(1280, 660)

    def play(self, url: str = "") -> None:
        open_page(self.browser, url or f"http://{self.node.address()}/")
        log_in(self.browser, "Ada", "secret")
        self.await_ticks()

    def await_ticks(self) -> None:
        before = len(ticks(heard(self.browser)))
        eventually(lambda: len(ticks(heard(self.browser))) > before + 2)
        eventually(lambda: "connected for" in self.browser.texts("#status")[0])

    def picture(self, name: str) -> None:
        if folder := os.environ.get("ARENA_PICTURES"):
            self.browser.screenshot(Path(folder) / f"{name}.png")

    def test_a_stalled_server_is_noticed_by_a_player_and_by_a_login(self) -> None:
        self.start()
        self.play()
        with frozen(self.node):
            eventually(lambda: self.browser.texts("#notice") == NOTICE, 10)
            self.assertEqual(self.browser.texts("#status"), ["reconnecting"])
            self.picture("stalled")
        self.await_ticks()
        self.assertEqual(self.browser.texts("#notice, #login"), [])
        check_ticks(self, heard(self.browser))

        open_page(self.browser, f"http://{self.node.address()}/")
        with frozen(self.node):
            log_in(self.browser, "Ada", "secret")
            eventually(lambda: self.browser.texts("#problem") == ["The server does not answer. Try again soon."], 10)
        self.browser.click("#play")
        self.await_ticks()

    def test_a_player_comes_out_of_a_tunnel_with_the_same_connection_and_every_tick(self) -> None:
        self.start()
        # It is bound and never listens, so that nobody else gets the port while the tunnel is down.
        with socket.socket() as placeholder:
            placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            placeholder.bind(("127.0.0.1", 0))
            port = placeholder.getsockname()[1]
            with tunnel(port, self.node.address()):
                self.play(f"http://127.0.0.1:{port}/")
                connections = self.node.ctl("state", "map-1")["accounts"]
            eventually(lambda: self.browser.texts("#notice") == NOTICE)
            self.node.upgrade_to_rebuilt("arena_map")
            with tunnel(port, self.node.address()):
                eventually(lambda: self.browser.texts("#news") == ["Upgraded live"])
                self.await_ticks()
                self.assertEqual(self.node.ctl("state", "map-1")["accounts"], connections)
                check_ticks(self, heard(self.browser))

    def test_a_score_outlives_kill_9_and_the_page_says_what_happened(self) -> None:
        self.start()
        self.play()
        fly(self.browser, self.node, lambda: score(self.browser) > 0)
        earned = score(self.browser)
        eventually(lambda: self.node.ctl("state", "account/ada")["points"] >= earned, 10)
        self.node.crash_and_restart()
        eventually(lambda: "the server has restarted" in "".join(self.browser.texts("#problem")))
        self.assertEqual(self.browser.texts("#notice"), [])
        self.browser.key("keyDown", "\ue007")  # Enter, wherever the focus is
        self.browser.key("keyUp", "\ue007")
        self.await_ticks()
        self.assertGreaterEqual(score(self.browser), earned)

    def test_it_is_played_over_https_and_wss(self) -> None:
        config = arena_config(CHEAP_HASH).replace('"http://', '"https://')
        node = Node(config + 'certificate = "c.pem"\nkey = "k.pem"\n')
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=arena "
                       "-keyout k.pem -out c.pem".split(), cwd=node.config.parent, check=True, capture_output=True,
                       timeout=PATIENCE)
        self.node = self.enterContext(node)
        self.play(f"https://{node.address()}/")
        self.assertEqual({row["scheme"] for row in node.ctl("netstat", "map-1")["connections"]}, {"https"})

    def test_the_second_finger_dashes_and_steers_once_the_first_is_lifted(self) -> None:
        self.start()
        self.browser.resize(844, 390, phone=True)
        self.play()
        left, right = {1: (2, 200)}, {2: (842, 200)}
        self.browser.touch("touchStart", left)
        eventually(lambda: players(self.node)["Ada"]["steering"]["x"] < 0)
        self.browser.touch("touchStart", left | right)
        eventually(lambda: any(tick["players"][0][4] > 0 for tick in ticks(heard(self.browser))))
        self.assertLess(players(self.node)["Ada"]["steering"]["x"], 0)
        self.browser.touch("touchEnd", left)
        eventually(lambda: players(self.node)["Ada"]["steering"]["x"] > 0)
        self.browser.touch("touchEnd", right)
        eventually(lambda: players(self.node)["Ada"]["steering"] == {"x": 0, "y": 0})

    def test_on_a_phone_the_button_can_be_reached_and_the_field_has_the_screen(self) -> None:
        self.start(arena_config(CHEAP_HASH + ", drones = 4"))
        for width, height in ((667, 375), (844, 300), (390, 720), (568, 160)):
            self.browser.resize(width, height, phone=True)
            open_page(self.browser, f"http://{self.node.address()}/")
            self.picture(f"door-{width}")
            self.browser.run("door.scrollTop = 0")
            self.assertGreaterEqual(self.browser.box("#login")["top"], 0)
            self.browser.run("door.scrollTop = door.scrollHeight")
            self.assertLessEqual(self.browser.box("#play")["bottom"], height)
            self.play()
            field = self.browser.box("#scene")
            self.assertEqual((field["width"], field["height"]), (width, height))
            self.assertGreaterEqual(round(self.browser.run("return nameSize")), 12)
            self.assertEqual(self.browser.texts("footer span"), ["Hold a finger to fly · tap a second to dash"])
            self.assertLessEqual(self.browser.box("footer")["bottom"], height)
            self.picture(f"game-{width}")

    def test_a_refusal_names_its_cause(self) -> None:
        self.start()
        open_page(self.browser, f"http://{self.node.address()}/")
        for name, password, problem in [("a\tb", "secret", "A name has no tabs or other control characters."),
                                        ("\u200b", "secret", "A name needs a letter, a digit or a symbol."),
                                        ("Ada", "語" * 257, "A password has 1 to 256 characters."),
                                        ("Ada", "語" * 5000, "That name or password is far too long."),
                                        ("Ada", "語" * 256, None)]:
            # As if pasted.
            self.browser.run("[document.querySelector('#name').value, password.value] = arguments; play.click()",
                             name, password)
            eventually(lambda: self.browser.texts("#problem" if problem else "#leaders bdi") == [problem or name])

    def test_a_player_outside_the_top_ten_sees_their_rank_and_any_script_keeps_its_row(self) -> None:
        self.start()
        self.node.ctl("launch", "arena_bots", "--name", "bots", "--config",
                      json.dumps({"server": f"ws://{self.node.address()}", "count": 11, "prefix": "שלום"}))
        eventually(lambda: self.node.ctl("state", "bots")["playing"] == 11)
        hash = self.node.ctl("state", "account/שלום 1")["hash"]
        self.node.call("account/ada", "Register", account={"name": "Ada", "hash": hash, "points": -1000})
        open_page(self.browser, f"http://{self.node.address()}/")
        log_in(self.browser, "Ada", "beep boop")
        eventually(lambda: self.browser.texts("#rank") == ["rank 12 of 12"])
        self.picture("ranks")
        name, text, points = self.browser.run("""
            const row = leaders.firstChild, text = new Range();
            text.selectNodeContents(row.firstChild);
            return [row.firstChild, text, row.lastChild].map(part => part.getBoundingClientRect().toJSON())""")
        self.assertAlmostEqual(text["left"], name["left"], delta=1)
        self.assertLess(text["right"], points["left"])


if __name__ == "__main__":
    unittest.main()
