#!/usr/bin/python3
"""Runs molt and whichever peers are present, interleaved, and prints medians, ranges and ratios.

The peers are Debian's libcaf-dev and erlang-base, and a skynet that is already built in SKYNET_ROOT.
"""
import argparse
import contextlib
import ctypes.util
import os
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE / "peers"
BUILD = HERE.parent.parent / "build"
OUTSIDE = BUILD / "bench-outside"
SHARED = ["pingpong", "pairs", "ring", "fanin", "call", "spawn", "timers", "sleep", "idle", "echo"]
OWN = ["realistic", "large", "call_by_name", "rooms", "crowd", "mesh", "call_blocked", "call_jobs", "call_sockets",
       "bystander", "blocked", "jobs", "upgrade", "rounds", "connections",
       "isolated", "isolated_latency", "isolated_commit", "isolated_crash", "isolated_idle",
       "entities", "entities_stored", "http"]
# Beside skynet's Lua services. In the first molt runs scripts of its own, and in the second the very same as skynet.
LUA = ["lua_pingpong", "lua_call", "lua_spawn", "lua_echo"]
SKYNET_API = ["skynet_pingpong", "skynet_call", "skynet_spawn", "skynet_echo"]
ALL = SHARED + OWN + LUA + SKYNET_API

Command = list[str]
Figures = dict[tuple[str, str], float]
Results = dict[tuple[str, str], dict[str, list[float]]]


def measure(command: Command, prefix: str = "") -> Figures:
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout
    lines = (line.split() for line in output.splitlines())
    return {(prefix + words[1], words[3]): float(words[2]) for words in lines if len(words) == 4}


@contextlib.contextmanager
def serving(server: Command, port: int) -> Iterator[Path]:
    """Runs a server, and gives its folder in /proc."""
    with subprocess.Popen(server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(200):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield Path(f"/proc/{process.pid}")
        finally:
            process.kill()


def measure_server(workload: str, server: Command, port: int) -> Figures:
    """Its rate with 64 connections, and what a request costs it."""
    seconds = 3
    with serving(server, port) as proc:
        def cpu_nanoseconds() -> int:
            return sum(int(thread.read_text().split()[0]) for thread in proc.glob("task/*/schedstat"))

        def switches() -> int:
            counts = (re.findall(r"ctxt_switches:\s*(\d+)", each.read_text()) for each in proc.glob("task/*/status"))
            return sum(int(count) for both in counts for count in both)

        before = cpu_nanoseconds(), switches()
        if workload == "http":
            rate = load_http(port, seconds)
        else:
            rate = measure([str(BUILD / "bin/echo_load"), str(port), "64", "64", str(seconds)])["echo", "req/s"]
        return {(workload, "req/s"): rate,
                (f"{workload}_server_cpu", "ns/req"): (cpu_nanoseconds() - before[0]) / (rate * seconds),
                (f"{workload}_switches", "a request"): (switches() - before[1]) / (rate * seconds)}


def load_http(port: int, seconds: int) -> float:
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", f"http://127.0.0.1:{port}/world"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


def measure_connections(server: Command, port: int) -> Figures:
    """The resident memory that each of 10,000 connections adds, once it has had one reply."""
    count = 10_000
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with serving(server, port) as proc, contextlib.ExitStack() as clients:
        def resident_bytes() -> int:
            return int((proc / "statm").read_text().split()[1]) * resource.getpagesize()

        before = resident_bytes()
        for _ in range(count):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", port), timeout=20))
            client.sendall(b"x")
            if client.recv(2) != b"x":
                sys.exit("a connection got no echo")
        return {("connections", "bytes each"): (resident_bytes() - before) / count}


class Programs:
    def __init__(self, folder: Path, workloads: list[str], names: list[str] | None) -> None:
        self.folder = folder
        self.skynet = os.environ.get("SKYNET_ROOT")
        present = {
            "skynet": self.skynet,
            "skynet+jemalloc": self.skynet and ctypes.util.find_library("jemalloc"),
            "caf": ctypes.util.find_library("caf_core") and Path("/usr/include/caf").exists(),
            "erlang": shutil.which("erlc"),
            "asio": "echo" in workloads,
            "beast": "http" in workloads,
        }
        self.names = ["molt"] + [name for name, found in present.items() if found and (not names or name in names)]
        builds: list[list[str | Path]] = [
            ["cmake", "--install", BUILD, "--prefix", OUTSIDE / "molt"],
            ["cmake", "-GNinja", "-S", HERE / "outside", "-B", OUTSIDE, f"-DCMAKE_PREFIX_PATH={OUTSIDE}/molt"],
            ["cmake", "--build", OUTSIDE],
        ]
        if any(workload.endswith("echo") for workload in workloads):
            builds.append(["cmake", "--build", BUILD, "--target", "echo_load", "asio_echo"])
        if "http" in workloads:
            builds.append(["cmake", "--build", BUILD, "--target", "beast_http"])
        if self.skynet:
            flags = ["-O2", "-shared", "-fPIC", f"-I{self.skynet}/skynet-src"]
            builds.append(["cc", *flags, PEERS / "skynet.c", "-o", folder / "bench.so"])
        if "caf" in self.names:
            builds.append(["c++", "-std=c++17", "-O2", PEERS / "caf.cpp", "-o", folder / "caf", "-lcaf_core"])
        if "erlang" in self.names:
            builds.append(["erlc", "-o", folder, PEERS / "bench.erl"])
        for build in builds:
            subprocess.run(build, check=True, stdout=sys.stderr)

    def molt_node(self, modules: list[Path], rest: str) -> Command:
        file = self.folder / "node.toml"
        file.write_text(f"[node]\nworkers = 2\nmodules = {[str(folder) for folder in modules]}\n{rest}")
        return [str(BUILD / "bin/molt"), "run", str(file)]

    def skynet_node(self, name: str, config: str, workload: str, port: int) -> Command:
        preload = [f"LD_PRELOAD={ctypes.util.find_library('jemalloc')}"] if "jemalloc" in name else []
        settings = [f"BENCH_SO={self.folder}", f"BENCH_LUA={PEERS}", f"BENCH_WORKLOAD={workload}", f"BENCH_PORT={port}"]
        return ["env", *preload, *settings, f"{self.skynet}/skynet", str(PEERS / config)]

    def lua_command(self, name: str, workload: str, port: int) -> Command | None:
        api, shape = workload.split("_")
        if name.startswith("skynet"):
            return self.skynet_node(name, "skynet_lua.config", shape, port)
        main = "lua_main" if api == "lua" else "bench_main"
        rest = (f'[log]\nfile = "/dev/null"\n[settings]\nworkload = "{shape}"\nport = {port}\n'
                f'[[service]]\nmodule = "{main}"\n')
        return self.molt_node([HERE, PEERS], rest) if name == "molt" else None

    def command(self, name: str, workload: str, port: int) -> Command | None:
        if workload in LUA + SKYNET_API:
            return self.lua_command(name, workload, port)
        if name == "molt" and workload in ("echo", "connections", "http"):
            module, scheme = ("hello", "http") if workload == "http" else ("echo", "tcp")
            return self.molt_node([BUILD / "modules", OUTSIDE / "modules"],
                                  f'[[service]]\nmodule = "{module}"\nconfig.listen = "{scheme}://127.0.0.1:{port}"\n')
        if name == "molt":
            return [str(BUILD / "bin/molt-bench"), workload, "--modules", str(OUTSIDE / "modules")]
        if name == "beast":
            return [str(BUILD / "bin/beast_http"), str(port)] if workload == "http" else None
        if workload not in SHARED:
            return None
        if name.startswith("skynet"):
            return self.skynet_node(name, "skynet.config", workload, port)
        if workload == "echo" or name == "asio":
            return [str(BUILD / "bin/asio_echo"), str(port)] if (name, workload) == ("asio", "echo") else None
        if name == "caf":
            return [str(self.folder / "caf"), workload]
        options = ["-noshell", "+S", "2", "+P", "2000000"]
        return ["erl", *options, "-pa", str(self.folder), "-run", "bench", "main", workload]

    def run(self, name: str, workload: str) -> Figures:
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            port = unused.getsockname()[1]
        command = self.command(name, workload, port)
        if not command:
            return {}
        if workload == "connections":
            return measure_connections(command, port)
        if workload.endswith(("echo", "http")):
            return measure_server(workload, command, port)
        return measure(command, workload.split("_")[0] + "_" if workload in LUA + SKYNET_API else "")

    def take_turns(self, workload: str, runs: int) -> Results:
        """A peer that fails sits out the workload's remaining rounds. A failure of molt's ends the comparison."""
        results: Results = defaultdict(lambda: defaultdict(list))
        names = list(self.names)
        for done in range(runs):
            for name in list(names):
                try:
                    for figure, value in self.run(name, workload).items():
                        results[figure][name].append(value)
                except subprocess.SubprocessError:
                    if name == "molt":
                        raise
                    names.remove(name)
                    print(f"{workload:<32}{name:<17}failed after {done} of {runs} runs", flush=True)
        return results


def short(value: float) -> str:
    size, letter = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e4 else (1, "")
    return f"{value / size:.4g}{letter}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=" ".join(ALL))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peer", action="append",
                        help="skynet, skynet+jemalloc, caf, erlang, asio or beast; default: all")
    options = parser.parse_args()
    workloads = options.workloads or ALL
    if unknown := set(workloads) - set(ALL):
        parser.error(f"no such workload: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        programs = Programs(Path(folder), workloads, options.peer)
        print(f"{'figure':<32}{'program':<17}{'median':>9}  {'range':<20}molt / peer (median of ratios)")
        for workload in workloads:
            for (figure_name, unit), by_program in programs.take_turns(workload, options.runs).items():
                for name, values in by_program.items():
                    ratios = [own / peer for own, peer in zip(by_program.get("molt", []), values) if peer > 0]
                    ratio = f"{statistics.median(ratios):.2f}" if ratios and name != "molt" else ""
                    spread = f"{short(min(values))} - {short(max(values))}"
                    title = f"{figure_name}, {unit}"
                    median = short(statistics.median(values))
                    print(f"{title:<32}{name:<17}{median:>9}  {spread:<20}{ratio}", flush=True)


if __name__ == "__main__":
    main()
