"""Finding WKB and WKT that is nested too deep to parse: GEOS recurses, and would crash the process."""

import struct
from operator import length_hint
from typing import Any

import numpy as np

MAX_DEPTH = 100
_SHORTEST_TOO_DEEP = 9 * MAX_DEPTH
_POINT, _POLYGON, _LINES = 1, 3, (2, 8)


def first_too_deep(values: Any) -> int | None:
    """The position of the first WKB, hexadecimal WKB or WKT with over `MAX_DEPTH` levels, if there is one."""
    lengths = np.fromiter(map(length_hint, values), np.int64, len(values))
    for position in np.flatnonzero(lengths > _SHORTEST_TOO_DEEP).tolist():
        if isinstance(value := values[position], bytes | str) and _depth(value) > MAX_DEPTH:
            return position
    return None


def _depth(value: bytes | str) -> int:
    try:
        if isinstance(value, bytes):
            return _wkb_depth(bytes.fromhex(value.decode()) if value[:1] == b"0" else value)
        if value[0] == "0":
            return _wkb_depth(bytes.fromhex(value))
    except ValueError:
        return 0  # It isn't hexadecimal, as GEOS will find before it parses any of it.
    if value.count("(") <= MAX_DEPTH:
        return 0
    text = np.frombuffer(value.encode(errors="replace"), np.uint8)
    brackets = text[(text == ord("(")) | (text == ord(")"))]
    return int(np.cumsum(np.where(brackets == ord("("), 1, -1)).max())


def _wkb_depth(blob: bytes) -> int:
    """Walk the headers as GEOS does, as far as they go or until they are too deep."""
    at, deepest, unread, order = 0, 0, [1], "<"
    try:
        while unread and deepest <= MAX_DEPTH:
            if not unread[-1]:
                unread.pop()
                continue
            unread[-1] -= 1
            order = {0: ">", 1: "<"}.get(blob[at], order)
            (code,) = struct.unpack_from(f"{order}I", blob, at + 1)
            axes, kind = divmod(code & 0xFFFF, 1000)
            # ISO gives Z and M as thousands, and PostGIS as high bits, beside one that announces an SRID.
            vertex = 8 * (2 + bool(axes in (1, 3) or code >> 31) + bool(axes in (2, 3) or code >> 30 & 1))
            at += 5 + 4 * (code >> 29 & 1)
            if kind == _POINT:
                at += vertex
                continue
            (count,) = struct.unpack_from(f"{order}I", blob, at)
            at += 4
            if kind in _LINES:
                at += count * vertex
            elif kind == _POLYGON:
                for _ in range(count):
                    at += 4 + vertex * struct.unpack_from(f"{order}I", blob, at)[0]
            else:
                unread.append(count)
                deepest = max(deepest, len(unread) - 1)
    except (struct.error, IndexError):
        pass  # It is cut short, which GEOS reports.
    return deepest
