"""Runs the program past every signal that it catches, and dumps it at the one that would kill it."""

from pathlib import Path

import gdb


def is_caught():
    status = Path(f"/proc/{gdb.selected_inferior().pid}/status").read_text()
    caught = int(status.split("SigCgt:")[1].split()[0], 16)
    return caught >> (int(gdb.parse_and_eval("$_siginfo.si_signo")) - 1) & 1


gdb.execute("set debuginfod enabled off")
gdb.execute("run")
while is_caught():
    gdb.execute("continue")
gdb.execute("generate-core-file core")
