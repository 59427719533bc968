"""Coroner's `analyze` command for GDB. Load it with `source gdb-scripts/analyze.py`."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gdb

sys.path.append(os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "common-scripts"))
import coroner_plugin


# GDB runs every script in one namespace, so all that is defined here has a name of ours.
class CoronerGdb(coroner_plugin.Debugger):
    def __init__(self) -> None:
        self.is_hook_on = False
        # GDB does not say which thread stopped once the user has selected another.
        self.last_signal: tuple[gdb.InferiorThread, str] | None = None

    def target(self) -> coroner_plugin.Json:
        inferior, thread = gdb.selected_inferior(), gdb.selected_thread()
        if thread is None:
            raise coroner_plugin.Failure(coroner_plugin.NO_PROCESS)
        if thread.is_running():
            raise coroner_plugin.Failure(coroner_plugin.RUNNING)
        core = self._connection() == "core" and re.search("core dump file:\n\t`(.*)', *\\s", self._ask("info target"))
        files = [objfile.filename for objfile in inferior.progspace.objfiles()]
        return {
            "pid": inferior.pid,
            "architecture": inferior.architecture().name(),
            "core": core[1] if core else None,
            "selected_thread": self._id(thread),
            "executable": inferior.progspace.filename,
            "sysroot": gdb.parameter("sysroot"),
            "files": [name for name in files if name],
        }

    def threads(self, registers: list[str]) -> list[coroner_plugin.Json]:
        signalled, signal = self._signal()
        states = []
        with self._selection_kept():
            for thread in sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.num):
                with suppress(gdb.error):
                    thread.switch()
                    states.append(self._state(thread, registers, signal if thread == signalled else None))
        return states

    def layout(self) -> coroner_plugin.Json:
        entries = re.findall(r'^(\d+) +\S+ +.*? (0x[0-9a-f]+|\d+)(?: ".*)?$', self._ask("info auxv"), re.MULTILINE)
        return {"auxv": [[int(key), int(value, 0)] for key, value in entries]}

    def memory(self, address: int, length: int) -> bytes | None:
        with suppress(gdb.error):
            return bytes(gdb.selected_inferior().read_memory(address, length))
        return None

    def proc(self, name: str) -> bytes | None:
        pid = gdb.selected_inferior().pid
        if self._connection() == "native":
            return coroner_plugin.local_proc_file(pid, name)
        if not self._connection().endswith("remote"):
            return None
        with tempfile.NamedTemporaryFile() as copy:
            self._ask(f'remote get /proc/{pid}/{name} "{copy.name}"')
            return copy.read()

    def select(self, place: coroner_plugin.Json) -> bool:
        for thread in gdb.selected_inferior().threads():
            if self._id(thread) == place["thread"]:
                thread.switch()
        frame = coroner_plugin.find_frame(self._frames(place["deepest"]), place)
        if frame:
            frame.select()
        return frame is not None

    def define(self, variables: dict[str, coroner_plugin.Variable | None]) -> None:
        for name, variable in variables.items():
            gdb.set_convenience_variable(name, variable and gdb.Value(variable.value).cast(self._type(variable)))

    def set_hook(self, is_on: bool) -> None:
        self.is_hook_on = is_on

    def on_stop(self, event: gdb.StopEvent) -> None:
        thread = event.inferior_thread or gdb.selected_thread()
        self.last_signal = (thread, event.stop_signal) if isinstance(event, gdb.SignalEvent) and thread else None
        if self.is_hook_on and self.last_signal:
            gdb.write(coroner_plugin.at_fatal_stop(self, self.has_colour()))

    @staticmethod
    def has_colour() -> bool:
        return os.isatty(1) and bool(gdb.parameter("style enabled")) and not os.environ.get("NO_COLOR")

    def _signal(self) -> tuple[gdb.InferiorThread | None, str | None]:
        if self.last_signal and self.last_signal[0].is_valid():
            return self.last_signal
        if self._connection() == "core":
            return None, None
        named = re.search(r"stopped with signal (\w+)", self._ask("info program"))
        return gdb.selected_thread(), named[1] if named else None

    def _state(self, thread: gdb.InferiorThread, registers: list[str], signal: str | None) -> coroner_plugin.Json:
        frame, values, siginfo = gdb.newest_frame(), {}, None
        for name in registers:
            with suppress(ValueError, gdb.error):
                values[name] = int.from_bytes(self._bytes(frame.read_register(name), 8), "little")
        with suppress(gdb.error):
            latest = gdb.convenience_variable("_siginfo")
            siginfo = coroner_plugin.encoded(None if latest is None else self._bytes(latest, 24))
        return {"id": self._id(thread), "name": thread.name, "registers": values, "signal": signal, "siginfo": siginfo}

    @staticmethod
    def _bytes(value: gdb.Value, most: int) -> bytes:
        size = value.type.sizeof
        array = value.cast(gdb.selected_inferior().architecture().integer_type(8, False).array(size - 1))
        return bytes(int(array[index]) for index in range(min(size, most)))

    @staticmethod
    def _type(variable: coroner_plugin.Variable) -> gdb.Type:
        architecture = gdb.selected_inferior().architecture()
        with suppress(gdb.error):
            found = gdb.lookup_type(variable.base)
            for _ in range(variable.stars):
                found = found.pointer()
            if found.strip_typedefs().code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT):
                return found
        return architecture.integer_type(64, False)

    @staticmethod
    def _frames(most: int) -> Iterator[tuple[gdb.Frame, int, bool]]:
        with suppress(gdb.error):
            frame: gdb.Frame | None = gdb.newest_frame()
            while frame is not None and frame.level() < most:
                yield frame, frame.pc(), frame.type() == gdb.INLINE_FRAME
                frame = frame.older()

    @staticmethod
    @contextmanager
    def _selection_kept() -> Iterator[None]:
        thread, frame = gdb.selected_thread(), gdb.selected_frame()
        try:
            yield
        finally:
            if thread:
                thread.switch()
            frame.select()

    @staticmethod
    def _id(thread: gdb.InferiorThread) -> int:
        return thread.ptid[1] or thread.ptid[2] or thread.ptid[0]

    @staticmethod
    def _connection() -> str:
        connection = gdb.selected_inferior().connection
        return connection.type if connection else ""

    @staticmethod
    def _ask(command: str) -> str:
        with suppress(gdb.error):
            return gdb.execute(command, to_string=True)
        return ""


class CoronerCommand(gdb.Command):
    def __init__(self, debugger: CoronerGdb, word: str) -> None:
        self.__doc__ = coroner_plugin.HELP[word]
        self.debugger, self.word = debugger, word
        completer = gdb.COMPLETE_FILENAME if "FILE" in self.__doc__ else gdb.COMPLETE_NONE
        if word:
            super().__init__(f"analyze {word}", gdb.COMMAND_STACK, completer)
        else:
            super().__init__("analyze", gdb.COMMAND_STACK, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            text = coroner_plugin.run(self.debugger, f"{self.word} {argument}", from_tty and self.debugger.has_colour())
        except (coroner_plugin.Failure, gdb.error) as failure:
            raise gdb.GdbError(f"analyze: {failure}") from None
        except KeyboardInterrupt:
            raise gdb.GdbError("Quit") from None
        # GDB would refuse the whole text over one character that the terminal's character set lacks.
        charset = gdb.host_charset()
        with suppress(KeyboardInterrupt):
            gdb.write(text.encode(charset, "replace").decode(charset))

    @staticmethod
    def register() -> CoronerGdb:
        debugger = CoronerGdb()
        gdb.events.stop.connect(debugger.on_stop)
        for word in coroner_plugin.HELP:
            CoronerCommand(debugger, word)
        return debugger


# Loaded from both .gdbinit and `analyze gdb`, it would print twice at each stop.
if "coroner_debugger" in globals():
    gdb.events.stop.disconnect(globals()["coroner_debugger"].on_stop)
coroner_debugger = CoronerCommand.register()
