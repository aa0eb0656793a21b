"""Files of each version, made from simulated data. Neither they nor these digests may change."""

import hashlib
from pathlib import Path

import pytest

from pcsimp_ros import decompress


@pytest.mark.parametrize(
    ("name", "count", "digest"),
    [
        ("version_1/sequence", 1500, "c24e44041d1bfe5d1f2bd237"),
        ("version_1/points", 815, "f3cac3e9678bc6cad340b528"),
        ("version_1/surfaces", 104744, "58cbb0c5ab616a0b13f279d8"),
        ("version_1/cells", 1324, "4737a2f1668c58aa55bfdc64"),
        ("version_1/mended", 37646, "9ed45c009fde38c6e2abfd33"),
        ("version_2/sequence", 2375, "2d7d529538f419a41bd7a1dd"),
        ("version_2/points", 730, "d8177378b9bc87fd6c5535d7"),
        ("version_2/surfaces", 151744, "651e2f5c1fe85a2f372478be"),
    ],
)
def test_a_stored_file_gives_the_same_bits_as_ever(name, count, digest):
    found = decompress((Path(__file__).parent / f"{name}.pcsimp").read_bytes())
    bits = b"".join(values.tobytes() for values in (found.xyz, *found.fields.values()))
    assert len(found.xyz) == count
    assert hashlib.sha256(bits).hexdigest().startswith(digest)
