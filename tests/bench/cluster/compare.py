#!/usr/bin/python3
"""Runs two nodes, and bare libnats in each of its styles, in turn on one loopback server. Prints medians and ratios."""
import argparse
import json
import statistics
import subprocess
from pathlib import Path

from rig import Command, Rig

# Each stream repeats a batch of one-way messages and then a call: (streams, batch).
WORKLOADS = {"1 call in flight": (1, 0), "64 calls in flight": (64, 0), "one-way": (8, 1000)}


def measure(rig: Rig, program: str, streams: int, batch: int, ms: int) -> list[float]:
    if program == "molt":
        return rig.call("a", "far", "Load", {"to": "far@b", "streams": streams, "batch": batch, "ms": ms})
    command: Command = [rig.build / "bin/nats_load", rig.url, program, str(streams), str(batch), str(ms)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[3] / "build")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--ms", type=int, default=1000, help="how long each run lasts")
    options = parser.parse_args()
    with Rig(options.build.resolve()) as rig:
        rig.start_nats()
        for name in "ab":
            rig.start_node(name, "[[service]]\nmodule = 'far'\nname = 'far'\n")
        rig.await_link("a", "far@b", "Count")
        print(f"{'workload':<20}{'program':<18}{'per second':>11}{'p50, us':>10}{'p99, us':>10}  molt / libnats")
        for workload, (streams, batch) in WORKLOADS.items():
            programs = ["molt", "asap", "buffered"] + (["request"] if streams == 1 else [])
            runs = [{each: measure(rig, each, streams, batch, options.ms) for each in programs}
                    for _ in range(options.runs)]
            for program in programs:
                rate, p50, p99 = (statistics.median(run[program][i] for run in runs) for i in range(3))
                ratio = statistics.median(run["molt"][0] / run[program][0] for run in runs)
                name, versus = (program, "") if program == "molt" else (f"libnats {program}", f"  {ratio:.2f}")
                print(f"{workload:<20}{name:<18}{rate:>11,.0f}{p50:>10.0f}{p99:>10.0f}{versus}", flush=True)


if __name__ == "__main__":
    main()
