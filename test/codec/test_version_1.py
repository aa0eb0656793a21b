"""Files of version 1, made from simulated data. Neither they nor these digests may ever change."""

import hashlib
from pathlib import Path

import pytest

from pcsimp_ros import decompress


@pytest.mark.parametrize(
    ("name", "count", "digest"),
    [
        ("sequence", 1500, "c24e44041d1bfe5d1f2bd237"),
        ("points", 815, "f3cac3e9678bc6cad340b528"),
        ("surfaces", 104744, "58cbb0c5ab616a0b13f279d8"),
        ("cells", 1324, "4737a2f1668c58aa55bfdc64"),
        ("mended", 37646, "9ed45c009fde38c6e2abfd33"),
    ],
)
def test_a_stored_file_gives_the_same_bits_as_ever(name, count, digest):
    found = decompress((Path(__file__).with_name("version_1") / f"{name}.pcsimp").read_bytes())
    bits = b"".join(values.tobytes() for values in (found.xyz, *found.fields.values()))
    assert len(found.xyz) == count
    assert hashlib.sha256(bits).hexdigest().startswith(digest)
