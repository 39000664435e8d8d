"""Removing a JPEG's metadata without touching its pixels."""

import re

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # restart markers belong to their scan
_START, _END, _SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
_FIRST_METADATA = b"\xff\xe0"  # from here on: application segments and comments
# These two tell a decoder the colour space, so each is replaced by a bare one.
_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"  # and a byte for the transform


def without_metadata(data: bytes) -> bytes:
    """No EXIF, XMP, IPTC, colour profile, comment or thumbnail, and nothing after the end."""
    kept, place, in_scan = [_START], len(_START), False
    while True:
        found = _MARKER.search(data, place)
        if in_scan:
            kept.append(data[place : found.start() if found else None])
        if not found or found[0] == _END:
            return b"".join([*kept, _END])
        marker, start = found[0], found.end()
        place = start + int.from_bytes(data[start : start + 2], "big")
        body, in_scan = data[start + 2 : place], marker == _SCAN
        if marker < _FIRST_METADATA:
            kept.append(data[found.start() : place])
        elif marker == _JFIF[:2] and body.startswith(b"JFIF\x00"):
            kept.append(_JFIF)
        elif marker == _ADOBE[:2] and body.startswith(b"Adobe") and len(body) >= 12:
            kept.append(_ADOBE + body[11:12])
