#!/usr/bin/python3
"""Checks which folder of host/ includes which."""
import re
import sys
from pathlib import Path

HOST = Path(__file__).resolve().parent.parent / "host"

CORE = {"base", "sched", "timer", "core/service", "core"}
MODULES = CORE | {"schema", "loader"}
# What each folder may include besides itself. Each names only folders above it, so there is no cycle.
ALLOWED: dict[str, set[str]] = {
    "base": set(),
    "tls": {"base"},
    "sched": {"base"},
    "schema": {"base"},
    "wire": {"schema"},
    "timer": {"base"},
    "core/service": {"base", "timer"},
    "core": CORE,
    "loader": MODULES,
    "config": CORE | {"schema", "loader"},
    "isolation": MODULES,
    "upgrade": MODULES,
    "admin": MODULES | {"tls", "config", "upgrade"},
    "net": CORE | {"tls", "schema", "wire", "admin"},
    "groups": CORE,
    "cluster": MODULES | {"tls", "config", "admin", "groups"},
    "blobs": CORE,
    "entity": MODULES | {"config", "upgrade"},
    "node": MODULES | {"config", "isolation", "upgrade", "admin", "net", "groups", "cluster", "blobs", "entity"},
    "cli": MODULES | {"config", "admin", "node"},
    "testing": MODULES | {"wire", "isolation", "upgrade", "groups", "blobs", "entity"},
}
# Core reaches everything, so only those that put a node together or show all of it may have it.
WHOLE_CORE = {"core", "admin", "node", "testing"}


def problems_in(file: Path) -> list[str]:
    folder = file.parent.relative_to(HOST).as_posix()
    if folder not in ALLOWED:
        return [f"{file}: {Path(__file__).name} does not know the folder {folder}"]
    problems = []
    for header in re.findall(r'^\s*#\s*include\s*"([^"]+)"', file.read_text(), re.MULTILINE):
        if Path(header).parent.as_posix() not in ALLOWED[folder] | {folder}:
            problems.append(f"{file}: {folder} may not include {header}")
        elif header == "core/core.hpp" and folder not in WHOLE_CORE:
            problems.append(f"{file}: take the parts that are used, and not {header}")
    return problems


def main() -> int:
    problems = [problem for file in sorted(HOST.rglob("*.[ch]pp")) for problem in problems_in(file)]
    print("\n".join(problems) or "includes: every folder keeps to its layer")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
