"""usage: crash.py (lldb|kernel|ips|text OUTPUT)...

Runs ./prog and writes its crash in the layout of LLDB's cores, the kernel's, or a crash report. No Mac wrote these.
"""

import base64
import json
import os
import struct
import sys
import uuid
from pathlib import Path

from emulator import PAGE, STACK, Image, Process

PID = int(os.environ.get("CRASH_PID", "4711"))
SIGNATURE = 0x2F << 48
PTHREAD_KILL = 328


def thread_command(process, is_kernel, is_idle=False):
    values = [process[name] for name in process.names]
    trap = "idle" if is_idle else process.trap
    is_forbidden = process.is_mapped(process.address)
    if process.is_arm:
        abort = {"read": 0x92000000, "write": 0x92000040, "execute": 0x82000000}.get(trap)
        others = {"breakpoint": 0xF2000001, "system-call": 0x56000080, "idle": 0x92000047}
        syndrome = abort | (0xF if is_forbidden else 0x6) if abort else others.get(trap, 0x02000000)
        fault = struct.pack("<QII", STACK.stop - 8 if is_idle else process.address, syndrome, 0)
        flavors = [(6, struct.pack("<33QII", *values, process["nzcv"], 0)), (7, fault)]
    else:
        error = {"read": 4, "write": 6, "execute": 0x14}.get(trap)
        number = 14 if error else {"divide": 0, "illegal": 6}.get(trap, 133)
        error = error | is_forbidden if error else (trap == "system-call") * (0x2000000 + PTHREAD_KILL)
        flavors = [
            (4, struct.pack("<21Q", *values, 0x2B, 0, 0)),
            (6, struct.pack("<HHIQ", number, 0, error, process.address)),
        ]
        if is_kernel:
            flavors = [(kind + 3, struct.pack("<II", kind, len(data) // 4) + data) for kind, data in flavors]
    state = b"".join(struct.pack("<II", kind, len(data) // 4) + data for kind, data in flavors)
    return struct.pack("<II", 4, 8 + len(state)) + state


def image_infos(process, start):
    """LLDB's note, for where it will lie in the file."""
    entries, rest, rest_start = b"", b"", start + 24 + 48 * len(process.images)
    for image in process.images:
        segments = b"".join(struct.pack("<16sQQ", it.name.encode(), it.start, 0) for it in image.segments)
        place = rest_start + len(rest)
        entries += struct.pack(
            "<Q16sQQII", place + len(segments), image.uuid, image.base, place, len(image.segments), 1
        )
        rest += segments + os.fsencode(image.path) + b"\0"
    return struct.pack("<IIQII", 1, len(process.images), start + 24, 48, 0) + entries + rest


def act_as_dyld(process):
    *listed, dyld = process.images
    infos, array = dyld.symbols["_dyld_all_image_infos"], dyld.symbols["_room"]
    process.cpu.mem_write(dyld.base + 12, struct.pack("<I", 7))
    process.write(infos, len(listed) << 32 | 17, array, 0, 0, dyld.base)
    for index, image in enumerate(listed):
        process.write(array + 24 * index, image.base, array + 1024 * (index + 1), 0)
        process.cpu.mem_write(array + 1024 * (index + 1), os.fsencode(image.path))


def sign_return_addresses(process):
    for slot in range(max(process["sp"], STACK.start), STACK.stop, 8):
        if process.word(slot) in process.callers:
            process.write(slot, process.word(slot) | SIGNATURE)


def core(process, is_kernel):
    commands, body = [thread_command(process, is_kernel)], b""
    if is_kernel:
        act_as_dyld(process)
        # The thread that crashed is not the first, and the first has just had an ordinary page fault.
        commands.insert(0, thread_command(process, is_kernel, is_idle=True))
        if process.is_arm:
            sign_return_addresses(process)
    for region in process.regions:
        if is_kernel or region.protection & 2:
            size, may = region.size * bool(region.protection), region.protection
            fields = (region.start, region.size, PAGE + len(body), size, may, may, 0, 0)
            commands.append(struct.pack("<II16s4Q2i2I", 0x19, 72, b"", *fields))
            body += process.cpu.mem_read(region.start, size)
    notes = {b"addrable bits": struct.pack("<4I", 3, 47, 0, 0)}
    if not is_kernel:
        metadata = json.dumps({"threads": [{"thread_id": 9001}]}).encode()
        notes = {b"all image infos": image_infos(process, PAGE + len(body)), b"process metadata": metadata}
    for owner, note in notes.items():
        commands.append(struct.pack("<II16sQQ", 0x31, 40, owner, PAGE + len(body), len(note)))
        body += note
    kind = (0x100000C, 0) if process.is_arm else (0x1000007, 3)
    header = struct.pack("<8I", 0xFEEDFACF, *kind, 4, len(commands), sum(map(len, commands)), 0, 0)
    return (header + b"".join(commands)).ljust(PAGE, b"\0") + body


def exception(process):
    """The type, the signal, the codes and the subtype."""
    if process.trap in ("read", "write", "execute"):
        is_mapped = process.is_mapped(process.address)
        code, name, signal = (
            (2, "KERN_PROTECTION_FAILURE", "SIGBUS") if is_mapped else (1, "KERN_INVALID_ADDRESS", "SIGSEGV")
        )
        return "EXC_BAD_ACCESS", signal, [code, process.address], f"{name} at {process.address:#018x}"
    kinds = {
        "breakpoint": ("EXC_BREAKPOINT", "SIGTRAP", [1, process["pc"]]),
        "divide": ("EXC_ARITHMETIC", "SIGFPE", [1, 0]),
        "system-call": ("EXC_CRASH", "SIGABRT", [0, 0]),
    }
    return (*kinds.get(process.trap, ("EXC_BAD_INSTRUCTION", "SIGILL", [1, 0])), None)


def frames(process):
    """The address, the index of the image, and the symbol's start and name."""
    for address in [process["pc"], *reversed(process.callers)][:511]:
        holds = [it.base <= address < it.base + it.segments[0].size for it in process.images]
        index = holds.index(True) if any(holds) else len(holds)
        yield (
            address,
            index,
            process.images[index].symbol_at(address - (address != process["pc"])) if any(holds) else None,
        )


def regions_near_fault(process):
    near = [it for it in process.regions if abs(it.start - process.address) <= 2 * PAGE]
    letters = ["".join(c if it.protection >> bit & 1 else "-" for bit, c in enumerate("rwx")) for it in near]
    rows = [
        f"      {it.name:24} {it.start:x}-{it.start + it.size:x}  [{it.size >> 10:5}K] {may}/rwx SM=PRV"
        for it, may in zip(near, letters)
    ]
    return "\n".join(["      REGION TYPE      START - END     [ VSIZE] PRT/MAX SHRMOD  REGION DETAIL", *rows])


def code(process, before, after):
    pc = process["pc"]
    return bytes(process.cpu.mem_read(pc - before, before + after)) if process.is_mapped(pc - before) else b""


def ips(process):
    kind, signal, codes, subtype = exception(process)
    state = {name: {"value": process[name]} for name in process.names}
    listed = []
    for address, index, symbol in frames(process):
        base = process.images[index].base if symbol else 0
        named = {"symbol": symbol[1], "symbolLocation": address - symbol[0]} if symbol else {}
        listed.append({"imageOffset": address - base, "imageIndex": index, **named})
    thread = {"triggered": True, "id": 9001, "threadState": state, "frames": listed}
    used = [
        {"base": it.base, "size": it.segments[0].size, "uuid": str(uuid.UUID(bytes=it.uuid)), "path": it.path}
        for it in process.images
    ]
    body = {
        "pid": PID,
        "cpuType": "ARM-64" if process.is_arm else "X86-64",
        "procPath": "/Users/USER/*/prog",
        "exception": {"type": kind, "signal": signal, "rawCodes": codes, "subtype": subtype},
        "vmRegionInfo": regions_near_fault(process),
        "faultingThread": 1,
        "threads": [{"id": 9000, "queue": "com.apple.main-thread", "frames": listed[-1:]}, thread],
        "usedImages": [{**used[0], "path": "/Users/USER/*/prog"}, *used[1:], {"base": 0, "size": 0}],
    }
    if process.is_arm:
        state["x"] = [state.pop(f"x{number}") for number in range(29)]
        near = code(process, 40, 40)
        body["instructionByteStream"] = {
            "beforePC": base64.b64encode(near[:40]).decode(),
            "atPC": base64.b64encode(near[40:]).decode(),
        }
    else:
        thread["instructionState"] = {"instructionStream": {"bytes": list(code(process, 96, 96)), "offset": 96}}
    return f"{json.dumps({'app_name': 'prog', 'bug_type': '309'})}\n{json.dumps(body, indent=2)}\n".encode()


def text(process):
    kind, signal, codes, subtype = exception(process)
    lines = [f"Process:               prog [{PID}]", "Path:                  /Users/USER/*/prog"]
    lines += [f"Code Type:             {'ARM-64' if process.is_arm else 'X86-64'} (Native)", ""]
    lines += ["Crashed Thread:        0", "", f"Exception Type:        {kind} ({signal})"]
    lines += [f"Exception Codes:       {subtype}"] * bool(subtype)
    lines += [f"Exception Codes:       {codes[0]:#018x}, {codes[1]:#018x}", "", regions_near_fault(process), ""]
    lines += ["Thread 0 Crashed:: my worker  Dispatch queue: com.apple.main-thread"]
    for number, (address, index, symbol) in enumerate(frames(process)):
        name, what = (
            (Path(process.images[index].path).name, f"{symbol[1]} + {address - symbol[0]}") if symbol else ("???",) * 2
        )
        lines.append(f"{number:<4}{name:30}\t{address:#18x} {what}")
    lines += ["", f"Thread 0 crashed with {'ARM' if process.is_arm else 'X86'} Thread State (64-bit):"]
    pairs = [f"{name.replace('rflags', 'rfl'):>5}: {process[name]:#018x}" for name in process.names]
    lines += [" ".join(pairs[start : start + 4]) for start in range(0, len(pairs), 4)]
    if not process.is_arm:
        lines += ["", "Thread 0 instruction stream:"]
        near = code(process, 96, 96)
        for start in range(0, len(near), 16):
            row = f"  {near[start : start + 8].hex(' ')}-{near[start + 8 : start + 16].hex(' ')}  {'.' * 16}"
            lines.append(f" [{row[2:4]}]{row[5:]}\t<==" if start == 96 else row)
    lines += ["", "Binary Images:"]
    for it in process.images:
        extent = f"{it.base:#18x} - {it.base + it.segments[0].size - 1:#18x}"
        lines.append(f"{extent} {Path(it.path).name} (*) <{uuid.UUID(bytes=it.uuid)}> {it.path}")
    return "\n".join([*lines, ""]).encode()


if __name__ == "__main__":
    crashed = Process(
        [
            Image("prog", 0x104D2C000, os.path.abspath("prog")),
            Image("system/libSystem.dylib", 0x180400000, "/usr/lib/libSystem.dylib"),
            Image("system/dyld", 0x180000000, "/usr/lib/dyld"),
        ]
    )
    crashed.run()
    writers = {"lldb": lambda it: core(it, False), "kernel": lambda it: core(it, True), "ips": ips, "text": text}
    for layout, output in zip(sys.argv[1::2], sys.argv[2::2]):
        Path(output).write_bytes(writers[layout](crashed))
