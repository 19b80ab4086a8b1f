"""Runs nodes for the arena's tests and benchmarks, each in a folder that is laid out like the repository."""
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MOLT_BUILD_DIR", ROOT / "build")).resolve()
PATIENCE = 60
BARE = '[node]\nmodules = ["../build/modules"]\n'
CHEAP_HASH = "hash = { passes = 1, kibibytes = 8 }"
T = TypeVar("T")


def eventually(condition: Callable[[], T], patience: float = PATIENCE) -> T:
    """The condition's first true value."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        if waited > patience:
            raise TimeoutError("the condition never came true")
        time.sleep(0.02 + waited / 20)  # ever less often, since asking takes the cores from what is awaited
    return value


def arena_config(login: str = "") -> str:
    """conf/arena.toml, with another config for the login if one is given."""
    text = (ROOT / "conf/arena.toml").read_text()
    return re.sub(r"config = \{ map_size.*", f"config = {{ {login} }}", text) if login else text


class Node:
    """A `molt run`, for a `with` block. An unclean exit or a sanitizer's report is an error."""

    def __init__(self, config: str, parent: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="molt-arena-", dir=parent))
        self.config = self.folder / "conf/arena.toml"
        self.config.parent.mkdir()
        self.config.write_text(config)
        self.modules = self.folder / "build/modules"
        self.modules.mkdir(parents=True)
        for module in (BUILD / "modules").glob("*.so"):
            (self.modules / module.name).symlink_to(module)
        shutil.copy(BUILD / "arena.html", self.modules.parent)
        self.port = 0

    def __enter__(self) -> "Node":
        self.start()
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        try:
            if failure:
                print(self.log())
            self.stop()
        finally:
            shutil.rmtree(self.folder)

    def start(self) -> None:
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([BUILD / "bin/molt", "run", self.config], stdout=log, stderr=log,
                                            env={**os.environ, "ARENA_PORT": str(self.port)})
        try:
            eventually(lambda: self.process.poll() is not None or self.try_ctl("ping").returncode == 0)
        except TimeoutError:
            self.process.kill()
            raise
        assert self.process.poll() is None, self.log()

    def stop(self) -> None:
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0 and "Sanitizer" not in self.log(), self.log()
        finally:
            self.process.kill()

    def crash_and_restart(self) -> None:
        """On the same port."""
        self.port = int(self.address().rpartition(":")[2])
        self.process.kill()
        self.process.wait()
        self.start()

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def try_ctl(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BUILD / "bin/molt", "ctl", "--config", self.config, "--json", *words],
                              capture_output=True, text=True)

    def ctl(self, *words: str) -> Any:
        done = self.try_ctl(*words)
        assert done.returncode == 0, f"{words}: {done.stderr}{done.stdout}"
        return json.loads(done.stdout)

    def call(self, service: str, message: str, **fields: object) -> Any:
        return self.ctl("call", service, message, json.dumps(fields), "--timeout", "10m")

    def address(self) -> str:
        return str(self.call("gate", "GateStatus")["address"])

    def current(self, module: str) -> Any:
        """Its line of `modules`."""
        return next(row for row in self.ctl("modules") if (row["module"], row["status"]) == (module, "current"))

    def install(self, module: Path) -> None:
        (self.modules / module.name).unlink(missing_ok=True)
        shutil.copy(module, self.modules)

    def upgrade_to_rebuilt(self, module: str) -> Any:
        """Upgrades to a build that differs only in trailing bytes."""
        file = self.modules / f"{module}.so"
        rebuilt = file.read_bytes() + b"another build"
        file.unlink()
        file.write_bytes(rebuilt)
        return self.ctl("upgrade", module)

    def audit(self) -> list[str]:
        lines = (self.config.parent / "run-arena/audit.log").read_text().split("\n")[:-1]
        return [json.loads(line)["text"] for line in lines]
