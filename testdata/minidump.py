"""usage: minidump.py NAME

Prints the YAML of a small minidump for yaml2obj, and writes the Breakpad file of its module to shop.sym.
"""

import sys
from pathlib import Path
from typing import NamedTuple

BASE, STACK = 0x400000, 0x120000
PC = BASE + 0x1010
FUNCTIONS = """INFO CODE_ID 5A9832E5 shop.exe
FILE 0 shop.c
INLINE_ORIGIN 0 store_balance
FUNC 1000 20 8 settle
INLINE 0 9 0 0 1008 10
1000 20 6 0
FUNC m 2000 20 0 main
2000 20 11 0
PUBLIC 3000 0 start
"""


class Machine(NamedTuple):
    system: str
    word: int
    context_size: int
    context: dict[int, int]
    rules: str


X86_64_CONTEXT = {48: 0x10000F, 152: STACK, 160: STACK + 8, 248: PC}
X86_64_RULES = (
    "STACK CFI INIT 1000 20 .cfa: $rsp 8 + .ra: .cfa 8 - ^\nSTACK CFI 1004 .cfa: $rsp 32 + $rbp: .cfa -16 + ^"
)
MACHINES = {
    "windows": Machine("AMD64, Platform ID: Win32NT", 8, 1232, X86_64_CONTEXT, X86_64_RULES),
    "linux": Machine("AMD64, Platform ID: Linux", 8, 1232, X86_64_CONTEXT, X86_64_RULES),
    "macos": Machine("AMD64, Platform ID: MacOSX", 8, 1232, X86_64_CONTEXT, X86_64_RULES),
    "windows-x86": Machine(
        "X86, Platform ID: Win32NT",
        4,
        716,
        {0: 0x10007, 180: STACK + 8, 184: PC, 196: STACK},
        "STACK WIN 4 1000 20 3 0 8 0 8 0 1 $T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + =\n"
        "STACK WIN 0 2000 20 3 0 8 4 8 0 0 1",
    ),
    "android-arm": Machine(
        "ARM, Platform ID: Android",
        4,
        368,
        {0: 0x40000002, 56: STACK, 64: PC},
        "STACK CFI INIT 1000 20 .cfa: sp 0 + .ra: lr\nSTACK CFI 1002 .cfa: sp 16 + .ra: .cfa -4 + ^",
    ),
    "android-arm64": Machine(
        "BP_ARM64, Platform ID: Android",
        8,
        796,
        {0: 0x80000006, 256: STACK, 264: PC},
        "STACK CFI INIT 1000 20 .cfa: sp 0 + .ra: x30\nSTACK CFI 1004 .cfa: sp 32 + .ra: .cfa -8 + ^",
    ),
}

machine = MACHINES[sys.argv[1]]
is_windows = "Win32NT" in machine.system
context = bytearray(machine.context_size)
for offset, value in machine.context.items():
    context[offset : offset + machine.word] = value.to_bytes(machine.word, "little")
words = [BASE + 0x1004, STACK + 48, 0, BASE + 0x2008, 1, 2, STACK + 64, BASE + 0x3008, 0, BASE + 0x2004, 0, 0]
stack = b"".join(word.to_bytes(machine.word, "little") for word in words)
record = b"RSDS0123456789abcdef\1\0\0\0shop.pdb\0" if is_windows else b"LEpB0123456789abcdef0123"
exception = "0xC0000005, Number of Parameters: 2, Parameter 0: 1, Parameter 1: 0x18" if is_windows else "11"
print(f"""--- !minidump
Streams:
  - {{ Type: SystemInfo, Processor Arch: {machine.system} }}
  - Type: ModuleList
    Modules: [{{ Base of Image: {BASE}, Size of Image: 0x9000, Module Name: /shop, CodeView Record: '{record.hex()}' }}]
  - Type: ThreadList
    Threads:
      - Thread Id: 7
        Context: '{context.hex()}'
        Stack: {{ Start of Memory Range: {STACK}, Content: '{stack.hex()}' }}
  - {{ Type: MemoryList, Memory Ranges: [{{ Start of Memory Range: {PC - 3}, Content: 488b07897018c3 }}] }}
  - Type: MemoryInfoList
    Memory Ranges:
      - Base Address: {BASE}
        Allocation Protect: [PAGE_EXECUTE_READ]
        Region Size: 0x9000
        State: [MEM_COMMIT]
        Type: [MEM_IMAGE]
  - {{ Type: LinuxMaps, Text: "400000-409000 r-xp 00000000 08:01 7 /shop\\n120000-121000 rw-p 00000000 00:00 0 [stack]" }}
  - Type: Exception
    Thread ID: 7
    Exception Record: {{ Exception Code: {exception}, Exception Flags: 1, Exception Address: 0x18 }}
    Thread Context: '{context.hex()}'""")
module = f"MODULE any any 33323130353437363839616263646566{int(is_windows)} shop\n"
Path("shop.sym").write_text(module + FUNCTIONS + machine.rules + "\n")
