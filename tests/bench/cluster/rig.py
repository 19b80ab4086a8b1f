"""Loopback servers and nodes in a temporary folder, for the benchmarks beside this file."""
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

Command = list[str | Path]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.02)


class Rig(ExitStack):
    def __init__(self, build: Path) -> None:
        super().__init__()
        self.build = build
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.url = ""

    def spawn(self, *command: str | Path, stop: signal.Signals = signal.SIGTERM, **more: Any) -> subprocess.Popen:
        process = self.enter_context(subprocess.Popen(command, **{"stderr": subprocess.DEVNULL, **more}))
        self.callback(process.send_signal, stop)
        return process

    def start_nats(self) -> None:
        server = shutil.which("nats-server") or "/usr/sbin/nats-server"
        self.spawn(server, "--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir", self.folder)
        wait_until(lambda: any(file.stat().st_size for file in self.folder.glob("*.ports")), "nats-server")
        self.url = json.loads(next(self.folder.glob("*.ports")).read_text())["nats"][0]

    def start_postgres(self) -> str:
        """Returns its URL."""
        folder = self.enter_context(tempfile.TemporaryDirectory())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        password = secrets.token_hex(8)
        log = self.folder / "postgres.log"
        self.spawn(Path(__file__).resolve().parents[3] / "tools/postgres.sh", folder, str(port), stop=signal.SIGINT,
                   stderr=self.enter_context(log.open("w")), env={**os.environ, "PGPASSWORD": password})
        wait_until(lambda: "ready to accept connections" in log.read_text(), "PostgreSQL")
        return f"postgresql://molt:{password}@127.0.0.1:{port}/postgres"

    def start_node(self, name: str, more: str) -> subprocess.Popen:
        """`more` follows the keys of [cluster]."""
        file = self.folder / name / "node.toml"
        file.parent.mkdir(exist_ok=True)
        modules = [f"{self.build}/fixtures/{folder}" for folder in ("bench_cluster", "bench")]
        file.write_text(f"[node]\nname = '{name}'\nworkers = 2\nmodules = {modules}\n"
                        f"[cluster]\nservers = ['{self.url}']\n{more}")
        node = self.spawn(self.build / "bin/molt", "run", file)
        wait_until(lambda: self.succeeds(name, "ping"), f"node {name}")
        return node

    def ctl(self, node: str, *words: str) -> Command:
        return [self.build / "bin/molt", "ctl", "--json", "--config", self.folder / node / "node.toml", *words]

    def succeeds(self, node: str, *words: str) -> bool:
        return subprocess.run(self.ctl(node, *words), capture_output=True).returncode == 0

    def ask(self, node: str, *words: str) -> Any:
        return json.loads(subprocess.run(self.ctl(node, *words), check=True, stdout=subprocess.PIPE).stdout)

    def call(self, node: str, service: str, message: str, fields: object) -> Any:
        return self.ask(node, "call", service, message, json.dumps(fields), "--timeout", "5min")

    def await_link(self, node: str, service: str, message: str) -> None:
        wait_until(lambda: self.succeeds(node, "call", service, message), service)
