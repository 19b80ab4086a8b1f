#!/usr/bin/python3
"""Measures entities on one node of a cluster, and then on three with a fourth that calls them. Prints medians."""
import argparse
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import Rig, wait_until

HOSTS = "abc"
SHARDS = 1024
CALLERS = "[[service]]\nmodule = 'teller'\nname = 'teller'\n[[service]]\nmodule = 'far'\nname = 'far'\n"
Figures = dict[str, float]


class Cluster(Rig):
    def __init__(self, build: Path, is_quick: bool) -> None:
        super().__init__(build)
        self.timeout = "node_timeout = '2s'\n" if is_quick else ""
        self.database = ""
        self.nodes: dict[str, subprocess.Popen] = {}

    def start(self) -> None:
        self.start_nats()
        self.database = self.start_postgres()
        subprocess.run(["psql", "-Xq", self.database, "-c", "CREATE TABLE purses (id int PRIMARY KEY, gold bigint)",
                        "-c", "INSERT INTO purses SELECT generate_series(1, 1000), 0"], check=True)
        self.start_node("gateway", self.timeout + CALLERS)
        self.start_host("a")

    def start_host(self, name: str) -> None:
        only_here = f"[[entity]]\nmodule = 'far'\n{CALLERS}" if name == "a" else ""
        self.nodes[name] = self.start_node(
            name, f"{self.timeout}[[service]]\nmodule = 'postgres_store'\nname = 'store'\n"
            f"config.url = '{self.database}'\n[[entity]]\nmodule = 'purse'\nidle = 'never'\n{only_here}")

    def count(self, node: str, what: str) -> int:
        return self.ask(node, "entities", "purse", "--prefix", "-")[what]

    def await_spread(self) -> None:
        last: list[int] = []

        def is_settled() -> bool:
            before, last[:] = last[:], [self.count(node, "shards") for node in HOSTS]
            return before == last and sum(last) == SHARDS and max(last) < SHARDS * 0.4
        wait_until(is_settled, "the shards to spread")

    def tell(self, workload: str, size: int, node: str = "gateway") -> Figures:
        lines = self.call(node, "teller", "Run", {"workload": workload, "size": size})
        return {line["name"]: line["value"] for line in lines}

    def changes(self, each: int, node: str, label: str) -> Figures:
        script = self.folder / "update.sql"
        script.write_text("\\set id random(1, 1000)\nUPDATE purses SET gold = gold + 1 WHERE id = :id\n")
        # A count, since -T's time includes connecting: on a busy machine it can run out before the first UPDATE.
        report = subprocess.run(["pgbench", "-n", "-M", "prepared", "-c", "64", "-j", "2", "-t", str(each), "-f",
                                 script, self.database], check=True, capture_output=True, text=True).stdout
        updates = float(re.findall(r"tps = ([\d.]+)", report)[0])
        changes = self.tell("changes", 64 * each, node)["entity_change"]
        return {f"{label}: pgbench, UPDATEs/s": updates, f"{label}: saved changes/s": changes,
                f"{label}: changes / UPDATEs": changes / updates}

    def calls(self, ms: int) -> Figures:
        figures = {}
        for streams in (1, 64):
            rates = {"far@a": 0.0, "far/one": 0.0}
            for target in 4 * list(rates):
                load = {"to": target, "streams": streams, "ms": ms}
                rates[target] += self.call("gateway", "far", "Load", load)[0] / 4
            figures[f"plain remote calls/s, {streams} in flight"] = rates["far@a"]
            figures[f"entity / plain, {streams} in flight"] = rates["far/one"] / rates["far@a"]
        return figures

    def drain(self, total: int) -> Figures:
        with ThreadPoolExecutor() as pool:
            delays = pool.submit(self.tell, "delays", total)
            wait_until(lambda: self.ask("gateway", "tasks", "teller"), "the calls")
            began = time.monotonic()
            moved = self.ask("c", "drain")["moved"]
            seconds = time.monotonic() - began
            self.ask("gateway", "send", "teller", "Done")
            figures = {f"delay of a call in the drain, {name}, ms": ms for name, ms in delays.result().items()}
        self.nodes["c"].terminate()
        self.nodes["c"].wait()
        self.start_host("c")
        return {"entities drained": moved, "drain, s": seconds, **figures}

    def failover(self) -> Figures:
        keys = [row["key"] for row in self.ask("b", "entities", "purse", "--prefix", "1")["entities"] if row["live"]]
        self.nodes["b"].kill()
        began = time.monotonic()
        for key in keys[:20]:
            self.await_link("gateway", f"purse/{key}", "Balance")
        seconds = time.monotonic() - began
        self.start_host("b")
        return {"from a kill until its entities answer, s": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[3] / "build")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="one small run, to see that it works")
    options = parser.parse_args()
    total = 300 if options.quick else 31_000
    each = 20 if options.quick else 900  # changes by each of the 64 callers
    with Cluster(options.build.resolve(), options.quick) as cluster:
        cluster.start()
        runs = [cluster.changes(each, "a", "one node") for _ in range(1 if options.quick else options.runs)]
        for name in HOSTS[1:]:
            cluster.start_host(name)
        for figures in runs:
            cluster.await_spread()
            figures |= cluster.changes(each, "gateway", "three nodes") | cluster.calls(10 if options.quick else 300)
            cluster.tell("store_entities", total)
            figures |= cluster.drain(total)
            cluster.await_spread()
            figures |= cluster.failover()
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name:<45}{statistics.median(values):>12,.2f}   ({min(values):,.2f} to {max(values):,.2f})")


if __name__ == "__main__":
    main()
