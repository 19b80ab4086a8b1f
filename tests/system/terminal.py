"""Uses `molt ctl` and `molt top` through a terminal, in a node's folder."""
import os
import pty
import select
import sys


def converse(arguments, steps):
    child, terminal = pty.fork()
    if child == 0:
        os.execve(sys.argv[1], ["molt", *arguments], {**os.environ, "TERM": "xterm", "LINES": "24", "COLUMNS": "200"})
    seen = b""
    for expected, keys in steps:
        while expected not in seen:
            assert select.select([terminal], [], [], 30)[0], f"no {expected} in {seen}"
            seen += os.read(terminal, 4096)
        seen = seen.partition(expected)[2]
        os.write(terminal, keys)
    assert os.waitpid(child, 0)[1] == 0


ANSWERED = [(b"notes", b""), (b"molt> ", b"quit\n")]
converse(["ctl"], [(b"molt> ", b"state talk\t"), (b"ative", b"\n"), *ANSWERED])
converse(["ctl"], [(b"molt> ", b"\x10"), (b"state talkative", b"\n"), *ANSWERED])
converse(["top"], [(b"talkative", b"n"), (b"messages", b"q")])
