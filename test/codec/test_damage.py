"""The decoder on damaged and hostile bytes. `make sanitize` runs these under the sanitizers."""

import os
from pathlib import Path

import numpy as np
import pytest

from pcsimp_ros import decompress
from pcsimp_ros.codec import container, wire
from pcsimp_ros.errors import InputError

SAMPLES = sorted(Path(__file__).parent.glob("version_*/*.pcsimp"))
ROUNDS = int(os.environ.get("PCSIMP_FUZZ_ROUNDS", "150"))
each_sample = pytest.mark.parametrize(
    "sample", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}"
)


@each_sample
def test_a_cut_or_a_flipped_bit_is_always_refused(sample):
    data = sample.read_bytes()
    for place in range(0, len(data), 7):
        flipped = data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :]
        for damaged in data[:place], flipped:
            with pytest.raises(InputError, match=r"^[^\n]+$"):
                decompress(damaged)


def mutated(data, rng):
    changed = bytearray(data[: rng.integers(1, len(data))] if rng.random() < 0.2 else data)
    for _ in range(rng.integers(1, 4)):
        # The first bytes decide the most.
        changed[int(len(changed) * rng.random() ** 3)] = rng.choice([0, 255, rng.integers(256)])
    return bytes(changed)


@each_sample
def test_mutations_with_true_checksums_give_points_or_one_line(sample):
    rng = np.random.default_rng(0)
    contents = container.unpack(sample.read_bytes(), 10**6)
    refused = 0
    for _ in range(ROUNDS):
        tile = contents.tiles[rng.integers(len(contents.tiles))]
        body = mutated(tile.data, rng)
        tile = tile._replace(data=body, checksum=wire.checksum(body))
        if rng.random() < 0.2:
            tile = tile._replace(extent=(2 ** rng.integers(0, 29, 3) - 1).tolist())
        data = container.pack(contents._replace(tiles=[tile]))
        if rng.random() < 0.2:
            cursor = wire.Cursor(data)
            header = cursor.take(len(container.MAGIC) + 1) + wire.block(
                mutated(cursor.block(), rng)
            )
            data = header + wire.checksum(header) + body
        try:
            assert len(decompress(data, max_points=10**6).xyz) <= 10**6
        except InputError:
            refused += 1
    assert refused > ROUNDS // 4


def test_a_file_that_claims_a_huge_cloud_is_refused_from_its_header():
    contents = container.unpack(SAMPLES[0].read_bytes(), 10**6)
    for tiles in (
        [contents.tiles[0]._replace(points=2**40)],
        [contents.tiles[0]._replace(points=2**22)] * 60,
    ):
        with pytest.raises(InputError, match="limit"):
            decompress(container.pack(contents._replace(tiles=tiles)))


def test_a_later_version_says_to_upgrade():
    with pytest.raises(InputError, match=r"version 3 .* upgrade"):
        decompress(b"PCSIMP\x03" + bytes(50))
