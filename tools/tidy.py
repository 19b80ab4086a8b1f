#!/usr/bin/python3
"""Runs clang-tidy once on each translation unit of a build folder, or on those whose path contains a given word."""
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Version 22 takes half the time of 19, since it does not search the system's headers. It no longer runs the analyzer
# unless asked, and adds these to bugprone-*, which the code has not been held to.
NEW_CHECKS = """
    bitwise-pointer-cast capturing-this-in-member-variable command-processor copy-constructor-mutates-argument
    default-operator-new-on-overaligned-type derived-method-shadowing-base-method exception-copy-constructor-throws
    float-loop-counter incorrect-enable-shared-from-this invalid-enum-default-initialization
    misleading-setter-of-reference nondeterministic-pointer-iteration-order random-generator-seed
    raw-memory-call-on-non-trivial-type std-namespace-modification tagged-union-member-count
    throwing-static-initialization unchecked-string-to-number-conversion unintended-char-ostream-output
""".split()
CHECKS = ["clang-analyzer-*", "-clang-analyzer-optin.*", *(f"-bugprone-{name}" for name in NEW_CHECKS)]


def distinct_units(build: Path) -> list[dict[str, str]]:
    """A fixture is built several times with different macros, and linted as the first of them."""
    units: dict[str, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if file.name in ("molt_pch.cpp", "cmake_pch.hxx.cxx"):
            continue
        # Precompiled headers would hide their macros from the checks, and an #include that a file lacks.
        entry["command"] = re.sub(r" -Xclang -include(-pch)? -Xclang \S*cmake_pch\S*", "", entry["command"])
        units.setdefault(file.read_text() if file.parent.name == "Unity" else str(file), entry)
    return list(units.values())


def main() -> int:
    words = sys.argv[2:]
    units = [unit for unit in distinct_units(Path(sys.argv[1])) if not words or any(w in unit["file"] for w in words)]
    units.sort(key=lambda unit: -Path(unit["file"]).stat().st_size)
    with tempfile.TemporaryDirectory() as database:
        (Path(database) / "compile_commands.json").write_text(json.dumps(units))

        def tidy(unit: dict[str, str]) -> bool:
            command = ["clang-tidy-22", "--quiet", "-p", database, f"--config-file={ROOT / '.clang-tidy'}",
                       "--extra-arg=-Wno-c2y-extensions"]  # Boost.Test's __COUNTER__
            checks = CHECKS.copy()
            if "-DBOOST_UNIT_TEST_FRAMEWORK" in unit["command"]:
                # Its search through Boost.Test's macros takes longer than all the other checks together.
                checks.append("-bugprone-unchecked-optional-access")
            command.append("--checks=" + ",".join(checks))
            done = subprocess.run([*command, unit["file"]], capture_output=True, text=True)
            if done.returncode != 0:
                print(done.stdout + done.stderr, flush=True)
            return done.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            clean = sum(pool.map(tidy, units))
    print(f"clang-tidy: {clean} of {len(units)} units are clean")
    return 0 if clean == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())
