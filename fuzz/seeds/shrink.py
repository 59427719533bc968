"""usage: shrink.py CORE OUTPUT

Leaves the zeros at both ends of each segment, and the large register sets, out of a 64-bit ELF core.
"""

import struct
import sys
from pathlib import Path

HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_NOTE = 1, 4
NT_X86_XSTATE = 0x202
MARGIN = 256


def without_xstate(notes: bytes) -> bytes:
    kept, at = b"", 0
    while at < len(notes):
        name, size, kind = struct.unpack_from("<III", notes, at)
        end = at + 12 + (name + 3) // 4 * 4 + (size + 3) // 4 * 4
        kept += b"" if kind == NT_X86_XSTATE else notes[at:end]
        at = end
    return kept


def shrunk(core: bytes) -> bytes:
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    segments: list[tuple[int, int, int, int, bytes]] = []
    for kind, flags, offset, start, _, saved, size, _ in HEADER.iter_unpack(core[table:][: count * HEADER.size]):
        data = core[offset : offset + saved]
        if kind == PT_NOTE:
            segments.append((kind, flags, start, size, without_xstate(data)))
        elif kind == PT_LOAD:
            skipped = max(0, len(data) - len(data.lstrip(b"\0")) - MARGIN) // MARGIN * MARGIN
            end = (len(data.rstrip(b"\0")) // MARGIN + 2) * MARGIN
            segments += [(kind, flags, start, skipped, b"")] if skipped else []
            segments.append((kind, flags, start + skipped, size - skipped, data[skipped:end]))
    head, body = bytearray(core[:64]), b""
    struct.pack_into("<QQ", head, 32, len(head), 0)
    struct.pack_into("<HHHH", head, 56, len(segments), 0, 0, 0)
    first = len(head) + len(segments) * HEADER.size
    for kind, flags, start, size, data in segments:
        head += HEADER.pack(kind, flags, first + len(body), start, 0, len(data), size, 4)
        body += data + bytes(-len(data) % 8)
    return bytes(head) + body


Path(sys.argv[2]).write_bytes(shrunk(Path(sys.argv[1]).read_bytes()))
