#!/usr/bin/python3
"""Runs two nodes, and bare libnats in each of its styles, in turn on one loopback server. Prints medians and ratios."""
import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

# Each stream repeats a batch of one-way messages and then a call: (streams, batch).
WORKLOADS = {"1 call in flight": (1, 0), "64 calls in flight": (64, 0), "one-way": (8, 1000)}

Command = list[str | Path]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"{what} did not start")
        time.sleep(0.02)


class Rig(ExitStack):
    def __init__(self, build: Path) -> None:
        super().__init__()
        self.build = build
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.url = ""

    def spawn(self, *command: str | Path) -> None:
        self.callback(self.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).terminate)

    def start(self) -> None:
        server = shutil.which("nats-server") or "/usr/sbin/nats-server"
        self.spawn(server, "--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir", self.folder)
        wait_until(lambda: any(file.stat().st_size for file in self.folder.glob("*.ports")), "nats-server")
        self.url = json.loads(next(self.folder.glob("*.ports")).read_text())["nats"][0]
        for name in "ab":
            file = self.folder / name / "node.toml"
            file.parent.mkdir()
            file.write_text(f"[node]\nname = '{name}'\nworkers = 2\nmodules = ['{self.build}/fixtures/bench_cluster']\n"
                            f"[[service]]\nmodule = 'far'\nname = 'far'\n[cluster]\nservers = ['{self.url}']\n")
            self.spawn(self.build / "bin/molt", "run", file)
        wait_until(lambda: subprocess.run(self.call("far@b", "Count"), capture_output=True).returncode == 0, "a node")

    def call(self, *words: str) -> Command:
        return [self.build / "bin/molt", "ctl", "--config", self.folder / "a/node.toml", "call", *words]

    def measure(self, program: str, streams: int, batch: int, ms: int) -> list[float]:
        command: Command = [self.build / "bin/nats_load", self.url, program, str(streams), str(batch), str(ms)]
        if program == "molt":
            load = json.dumps({"to": "far@b", "streams": streams, "batch": batch, "ms": ms})
            command = self.call("far", "Load", load, "--timeout", f"{ms + 60_000}ms")
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[3] / "build")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--ms", type=int, default=1000, help="how long each run lasts")
    options = parser.parse_args()
    with Rig(options.build.resolve()) as rig:
        rig.start()
        print(f"{'workload':<20}{'program':<18}{'per second':>11}{'p50, us':>10}{'p99, us':>10}  molt / libnats")
        for workload, (streams, batch) in WORKLOADS.items():
            programs = ["molt", "asap", "buffered"] + (["request"] if streams == 1 else [])
            runs = [{each: rig.measure(each, streams, batch, options.ms) for each in programs}
                    for _ in range(options.runs)]
            for program in programs:
                rate, p50, p99 = (statistics.median(run[program][i] for run in runs) for i in range(3))
                ratio = statistics.median(run["molt"][0] / run[program][0] for run in runs)
                name, versus = (program, "") if program == "molt" else (f"libnats {program}", f"  {ratio:.2f}")
                print(f"{workload:<20}{name:<18}{rate:>11,.0f}{p50:>10.0f}{p99:>10.0f}{versus}", flush=True)


if __name__ == "__main__":
    main()
