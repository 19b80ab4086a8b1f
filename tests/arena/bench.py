#!/usr/bin/python3 -B
"""Benchmarks of the arena and of the store, on loopback and in the build folder. Each prints one JSON object."""
import argparse
import json
import os
import re
import resource
import time
from collections import Counter
from pathlib import Path

from nodes import BARE, BUILD, CHEAP_HASH, Node, arena_config, eventually

Figures = dict[str, float]


def cpu_seconds(node: Node) -> float:
    """With its children, those that have ended included."""
    pids = [node.process.pid] + [row["pid"] for row in node.ctl("modules") if row["pid"]]
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for fields in stats for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")


def mebibytes(node: Node, field: str) -> float:
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return round(int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024, 1)


def percentile_ms(microseconds: Counter[int], share: float) -> float:
    ordered = sorted(microseconds.elements())
    return ordered[round(share * (len(ordered) - 1))] / 1000


def arena(options: argparse.Namespace) -> Figures:
    """The bots are a second node. Passwords get the cheapest hash, since logging in is over before the clock starts."""
    size = -(-options.players // options.maps)
    maps = [f"map-{n}" for n in range(1, -(-options.players // size) + 1)]
    login = f"map_size = {size}, max_maps = {len(maps)}, max_logins = {options.players}, {CHEAP_HASH}"
    config = arena_config(login) + f"[[module]]\nname = 'arena_map'\nisolate = {str(options.isolate).lower()}\n"
    with Node(config, BUILD) as server, Node(BARE + "workers = 1\n", BUILD) as clients:
        clients.ctl("launch", "arena_bots", "--name", "bots", "--config",
                    json.dumps({"server": f"ws://{server.address()}", "count": options.players}))
        eventually(lambda: clients.ctl("state", "bots")["playing"] == options.players, 120)
        for name in maps:
            server.call(name, "Report", reset=True)

        before = clients.ctl("state", "bots")
        began, server_cpu, clients_cpu = time.monotonic(), cpu_seconds(server), cpu_seconds(clients)
        pauses = [0]
        for turn in range(1, options.upgrades + 2):
            time.sleep(max(0, began + options.seconds * turn / (options.upgrades + 1) - time.monotonic()))
            if turn <= options.upgrades:
                upgrade = server.upgrade_to_rebuilt("arena_map")
                assert upgrade["moved"] == len(maps), upgrade
                pauses.append(upgrade["longest_pause_us"])
        after = clients.ctl("state", "bots")
        seconds = time.monotonic() - began
        server_cpu, clients_cpu = cpu_seconds(server) - server_cpu, cpu_seconds(clients) - clients_cpu

        lateness: Counter[int] = Counter()
        for name in maps:
            lateness.update(dict(server.call(name, "Report")["lateness"]))
        assert (after["playing"], after["closed"], after["gaps"]) == (options.players, 0, 0), "a bot lost frames"
        return {
            "players": options.players, "maps": len(maps), "seconds": round(seconds, 1), "upgrades": options.upgrades,
            "ticks_per_player_second": round((after["ticks"] - before["ticks"]) / options.players / seconds, 2),
            "megabytes_per_second": round((after["bytes"] - before["bytes"]) / 1e6 / seconds, 1),
            "lateness_p50_ms": percentile_ms(lateness, 0.5), "lateness_p99_ms": percentile_ms(lateness, 0.99),
            "lateness_max_ms": percentile_ms(lateness, 1), "longest_upgrade_pause_ms": max(pauses) / 1000,
            "server_cores": round(server_cpu / seconds, 2), "bots_cores": round(clients_cpu / seconds, 2),
            "server_rss_mib": mebibytes(server, "VmRSS"), "server_peak_rss_mib": mebibytes(server, "VmHWM"),
        }


def store(options: argparse.Namespace) -> Figures:
    with Node(BARE, BUILD) as node:
        node.install(BUILD / "fixtures/bench/store_writers.so")
        node.ctl("launch", "store", "--name", "store")
        node.ctl("launch", "store_writers", "--name", "writers")
        one, many = (node.call("writers", "Write", writers=n, time=f"{round(options.seconds * 1000)}ms")
                     for n in (1, 64))
        return {"writes_per_second_1": round(one), "writes_per_second_64": round(many), "ratio": round(many / one, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    game = commands.add_parser("arena", help="tick lateness, CPU and memory, with upgrades during the run")
    game.set_defaults(run=arena)
    game.add_argument("--players", type=int, default=2000)
    game.add_argument("--maps", type=int, default=40)
    game.add_argument("--seconds", type=float, default=30)
    game.add_argument("--upgrades", type=int, default=5)
    game.add_argument("--isolate", action="store_true", help="run the maps in a process of their own")
    writes = commands.add_parser("store", help="acknowledged writes a second, with 1 writer and with 64")
    writes.set_defaults(run=store)
    writes.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(json.dumps(options.run(options), indent=2))


if __name__ == "__main__":
    main()
