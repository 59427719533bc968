"""Loads Mach-O images as dyld would, and runs the first in Unicorn until it faults."""

import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import unicorn
from unicorn import arm64_const, x86_const

PAGE = 0x4000
STACK = range(0x16B004000, 0x16B014000)
ARM_NAMES = [*(f"x{number}" for number in range(29)), "fp", "lr", "sp", "pc"]
X86_NAMES = [
    "rax",
    "rbx",
    "rcx",
    "rdx",
    "rdi",
    "rsi",
    "rbp",
    "rsp",
    "r8",
    "r9",
    "r10",
    "r11",
    "r12",
    "r13",
    "r14",
    "r15",
    "rip",
    "rflags",
]


@dataclass
class Region:
    name: str
    start: int
    size: int
    protection: int


def table(*command):
    return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]


class Image:
    def __init__(self, file, base, path):
        self.file, self.base, self.path, self.bytes = file, base, path, Path(file).read_bytes()
        self.segments, self.contents, offset = [], [], 32
        for _ in range(struct.unpack_from("<I", self.bytes, 16)[0]):
            command, size = struct.unpack_from("<II", self.bytes, offset)
            if command == 0x19:
                name, address, length, start, stored, _, may = struct.unpack_from("<16s4Q2i", self.bytes, offset + 8)
                if name.startswith(b"__TEXT"):
                    self.slide = base - address
                if may:
                    length = -(-length // 0x1000) * 0x1000
                    self.segments.append(Region(name.rstrip(b"\0").decode(), address + self.slide, length, may))
                    self.contents.append(self.bytes[start : start + stored])
            elif command == 0x1B:
                self.uuid = self.bytes[offset + 8 : offset + 24]
            elif command == 0x80000028:
                self.entry = base + struct.unpack_from("<Q", self.bytes, offset + 8)[0]
            offset += size
        rows = table("llvm-nm-19", "--defined-only", file)
        self.symbols = {row[2]: int(row[0], 16) + self.slide for row in rows if len(row) == 3}

    def fixups(self, kind):
        rows = table("llvm-objdump-19", "--macho", kind, self.file)
        return [(int(row[2], 16) + self.slide, row[-1]) for row in rows if row and row[0].startswith("__")]

    def symbol_at(self, address):
        return max(((start, name[1:]) for name, start in self.symbols.items() if start <= address), default=None)


class Process:
    """After `run`, `trap` is one of read, write, execute, divide, illegal, breakpoint and system-call."""

    def __init__(self, images):
        self.images, self.is_arm = images, images[0].bytes[4] == 0xC
        kind = (unicorn.UC_ARCH_ARM64, 0) if self.is_arm else (unicorn.UC_ARCH_X86, unicorn.UC_MODE_64)
        self.cpu = unicorn.Uc(*kind)
        self.names = ARM_NAMES if self.is_arm else X86_NAMES
        self.regions = [segment for image in images for segment in image.segments]
        self.regions += [
            Region("STACK GUARD", STACK.start - PAGE, PAGE, 0),
            Region("Stack", STACK.start, len(STACK), 3),
        ]
        for region in self.regions:
            self.cpu.mem_map(region.start, region.size, region.protection)
        exports = {name: address for image in reversed(images) for name, address in image.symbols.items()}
        for image in images:
            for segment, contents in zip(image.segments, image.contents):
                self.cpu.mem_write(segment.start, contents)
            for slot, _ in image.fixups("--rebase"):
                self.write(slot, self.word(slot) + image.slide)
            for slot, name in image.fixups("--bind") + image.fixups("--lazy-bind"):
                self.write(slot, exports.get(name, 0))
        self.trap, self.address, self.callers, self.next = "illegal", 0, [], None

    def register(self, name):
        constants, prefix = (arm64_const, "UC_ARM64_REG_") if self.is_arm else (x86_const, "UC_X86_REG_")
        return getattr(constants, prefix + name.upper())

    def __getitem__(self, name):
        if not self.is_arm:
            name = {"pc": "rip", "sp": "rsp"}.get(name, name)
        return self.cpu.reg_read(self.register(name))

    def word(self, address):
        return int.from_bytes(self.cpu.mem_read(address, 8), "little")

    def write(self, address, *words):
        self.cpu.mem_write(address, struct.pack(f"<{len(words)}Q", *words))

    def is_mapped(self, address):
        return any(region.start <= address < region.start + region.size for region in self.regions)

    def run(self):
        self.cpu.reg_write(self.register("sp" if self.is_arm else "rsp"), STACK.stop - (64 if self.is_arm else 72))
        self.cpu.hook_add(unicorn.UC_HOOK_CODE, lambda _, pc, size, __: self._step(pc, size))
        self.cpu.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._refuse)
        self.cpu.hook_add(unicorn.UC_HOOK_INTR, self._interrupt)
        if not self.is_arm:
            self.cpu.hook_add(unicorn.UC_HOOK_INSN, self._system_call, None, 1, 0, x86_const.UC_X86_INS_SYSCALL)
        try:
            self.cpu.emu_start(self.images[0].entry, 1)
        except unicorn.UcError:
            pass
        self._step(self["pc"], 0)

    def _step(self, pc, size):
        if self.callers and pc == self.callers[-1]:
            self.callers.pop()
        elif self.next not in (None, pc) and size | (self.trap == "execute"):
            is_on_stack = self["sp"] in STACK and not self.is_arm
            if self.next == (self.word(self["sp"]) if is_on_stack else self.is_arm and self["lr"]):
                self.callers.append(self.next)
        self.next = pc + size

    def _refuse(self, _, access, address, *__):
        writes = (unicorn.UC_MEM_WRITE_UNMAPPED, unicorn.UC_MEM_WRITE_PROT)
        fetches = (unicorn.UC_MEM_FETCH_UNMAPPED, unicorn.UC_MEM_FETCH_PROT)
        if not self.address:
            self.trap = "write" if access in writes else "execute" if access in fetches else "read"
            self.address = address
        return False

    def _interrupt(self, _, number, __):
        self.trap = ({2: "system-call", 7: "breakpoint"} if self.is_arm else {0: "divide"}).get(number, "illegal")
        self.cpu.emu_stop()

    def _system_call(self, *_):
        self.trap = "system-call"
        self.cpu.emu_stop()
