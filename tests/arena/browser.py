"""Headless Chromium, through as much of the WebDriver protocol as the tests need."""
import base64
import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from nodes import PATIENCE, eventually


class Browser:
    """For a `with` block. It can reach nothing but 127.0.0.1."""

    def __enter__(self) -> "Browser":
        self.folder = tempfile.TemporaryDirectory(prefix="molt-browser-", ignore_cleanup_errors=True)
        output = Path(self.folder.name) / "output"
        with open(output, "wb") as file:
            self.driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=file, stderr=file, process_group=0,
                                           env={**os.environ, "TMPDIR": self.folder.name})
        try:
            self.port = int(eventually(lambda: re.findall(r"successfully on port (\d+)\.", output.read_text()))[0])
            # Chromium's sandbox does not start as root or in a container; the only page it opens is the arena's.
            flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            wanted = {"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"},
                      "acceptInsecureCerts": True}
            self.session = "/session"
            self.session += "/" + self.ask("", capabilities={"alwaysMatch": wanted})["sessionId"]
            self.resize(1280, 660)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.driver.pid, signal.SIGKILL)
        self.driver.wait()
        self.folder.cleanup()

    def ask(self, path: str, method: str = "POST", **body: object) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, self.session + path, json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, value
        return value

    def devtools(self, command: str, **params: object) -> None:
        self.ask("/goog/cdp/execute", cmd=command, params=params)

    def resize(self, width: int, height: int, phone: bool = False) -> None:
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=phone)
        self.devtools("Emulation.setTouchEmulationEnabled", enabled=phone, maxTouchPoints=5)

    def touch(self, action: str, fingers: dict[int, tuple[float, float]]) -> None:
        """For touchEnd, the fingers that are lifted; otherwise all that are down."""
        self.devtools("Input.dispatchTouchEvent", type=action,
                      touchPoints=[{"id": id, "x": x, "y": y} for id, (x, y) in fingers.items()])

    def box(self, selector: str) -> Any:
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def _element(self, selector: str) -> str:
        (found,) = self.ask("/element", using="css selector", value=selector).values()
        return f"/element/{found}"

    def run(self, script: str, *arguments: object) -> Any:
        return self.ask("/execute/sync", script=script, args=arguments)

    def texts(self, selector: str) -> list[str]:
        """The text of each match that is shown."""
        script = ("return [...document.querySelectorAll(arguments[0])]"
                  ".filter(match => match.checkVisibility()).map(match => match.textContent)")
        return list(self.run(script, selector))

    def fill(self, selector: str, text: str) -> None:
        element = self._element(selector)
        self.ask(element + "/clear")
        self.ask(element + "/value", text=text)

    def click(self, selector: str) -> None:
        self.ask(self._element(selector) + "/click")

    def key(self, action: str, key: str) -> None:
        self.ask("/actions", actions=[{"type": "key", "id": "keys", "actions": [{"type": action, "value": key}]}])

    def errors(self) -> list[str]:
        return [entry["message"] for entry in self.ask("/se/log", type="browser")]

    def screenshot(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.ask("/screenshot", "GET")))
