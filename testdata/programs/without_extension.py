"""Goes wrong in the function that the argument names, with nothing but the standard library."""

import ctypes
import os
import pathlib
import sys


def give_up():
    ctypes.pythonapi.Py_FatalError(b"the ledger is closed")


def measure():
    ctypes.CDLL(None).strlen(None)


def nest():
    sys.setrecursionlimit(10**8)
    inner = []
    for _ in range(200_000):
        inner = [inner]
    repr(inner)


def fill_pipe():
    ends = os.pipe()
    pathlib.Path("ready").touch()
    os.write(ends[1], bytes(1 << 20))


def enter():
    code = "import os\ndef inner(): os.abort()\ninner()"
    if sys.version_info >= (3, 13):
        import _interpreters

        _interpreters.exec(_interpreters.create(), code)
    else:
        import _xxsubinterpreters

        _xxsubinterpreters.run_string(_xxsubinterpreters.create(), code)


globals()[sys.argv[1]]()
