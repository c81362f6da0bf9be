"""The precompiled format as docs/precompiling.md gives it, so that tests can read and forge it."""

import struct

MAGIC = b"\x89clpace\n"
HEADER_BYTES = 56
_MASK = 2**64 - 1


def _scramble(word):
    for shift in (32, 29):
        word = (word ^ word >> shift) * 0x9E3779B97F4A7C15 & _MASK
    return word ^ word >> 32


def digest(data):
    lanes = list(range(1, 9))
    for block in struct.iter_unpack("<8Q", data + bytes(-len(data) % 64)):
        lanes = [_scramble(lane + word & _MASK) for lane, word in zip(lanes, block, strict=True)]
    text = ""
    for half in (len(data), ~len(data) & _MASK):
        for lane in lanes:
            half = _scramble(half + lane & _MASK)
        text += f"{half:016x}"[::-1]
    return text.encode()


def number(value):
    return value.to_bytes(8, "little")


def split(sealed):
    """The directory, and all the entries' bytes."""
    end = HEADER_BYTES + int.from_bytes(sealed[16:24], "little")
    return sealed[HEADER_BYTES:end], sealed[end:]


def join(directory, contents):
    return MAGIC + number(1) + number(len(directory)) + digest(directory) + directory + contents


def checksum(sealed):
    return sealed[24:HEADER_BYTES]


def entries(sealed):
    directory, contents = split(sealed)
    found, directory = {}, directory[8:]
    while directory:
        length = int.from_bytes(directory[:8], "little")
        name, size = struct.unpack_from(f"<{length}sQ", directory, 8)
        found[name.decode()], contents = contents[:size], contents[size:]
        directory = directory[length + 48 :]
    return found


def seal(entries):
    directory = number(len(entries))
    for name, content in ((name.encode(), content) for name, content in entries.items()):
        directory += number(len(name)) + name + number(len(content))
        directory += digest(name + digest(content))
    return join(directory, b"".join(entries.values()))


def replaced(sealed, name, edit):
    """With every checksum right again."""
    found = entries(sealed)
    return seal(found | {name: edit(found[name])})
