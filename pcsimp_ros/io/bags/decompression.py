"""Decompression with a limit, so that a few bytes cannot claim all the memory or the disk."""

import bz2
import io
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import lz4.frame
import zstandard

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.limits import LARGEST_UNPACKED

LARGEST_EXPANSION = 1000
"""A whole compressed file may grow this many times, or to LARGEST_UNPACKED."""
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK, _BLOCK_IF_CUT = 1 << 22, 1 << 16
"""Bytes unpacked at a time. Large blocks are faster, but the block with the damage is lost."""
_DAMAGE = (EOFError, OSError, RuntimeError, zstandard.ZstdError)
"""What the three libraries raise for bytes that end early or make no sense."""


def decompress(compression: str, data: bytes, *, may_be_cut: bool = False) -> bytes:
    """Returns the unpacked bytes. With `may_be_cut`, returns as many as the data still give."""
    if compression in ("", "none"):
        return data
    block_size = _BLOCK_IF_CUT if may_be_cut else _BLOCK
    blocks = []
    size = 0
    with suppress(*_DAMAGE) if may_be_cut else nullcontext():
        for block in _blocks(compression, io.BytesIO(data), block_size):
            size += len(block)
            if size > LARGEST_UNPACKED:
                raise InputError(
                    f"{len(data):,} of its bytes unpack to over {LARGEST_UNPACKED >> 20} MiB, "
                    "which is the limit for one message or chunk"
                )
            blocks.append(block)
    return b"".join(blocks)


def unpack_file(source: Path, target: Path) -> None:
    """Unpacks a file that rosbag2 compressed whole."""
    limit = max(LARGEST_UNPACKED, LARGEST_EXPANSION * source.stat().st_size)
    with source.open("rb") as packed, target.open("wb") as unpacked:
        for block in _blocks("zstd", packed, _BLOCK):
            if unpacked.tell() + len(block) > limit:
                raise InputError(
                    f"it unpacks to over {LARGEST_EXPANSION:,} times its size, which is the limit; "
                    "if it is sound, unpack it with zstd first"
                )
            unpacked.write(block)


def _blocks(compression: str, packed: Any, size: int) -> Iterator[bytes]:
    stream: Any
    if compression == "zstd":
        stream = zstandard.ZstdDecompressor().stream_reader(packed, size, read_across_frames=True)
    elif compression == "lz4":
        stream = lz4.frame.open(packed)
    elif compression == "bz2":
        stream = bz2.BZ2File(packed)
    else:
        raise InputError(f"its compression {compression!r} is none of zstd, lz4 and bz2")
    while block := stream.read1(size):
        yield block
