"""The numbers and texts that headers are made of."""

import struct
import zlib
from typing import Any

from pcsimp_ros.errors import InputError

_MORE = 0x80
"""A number takes seven bits a byte, lowest first. This bit says that another byte follows."""
_WIDEST_NUMBER = 64
DAMAGED = "it is truncated or damaged; copy it again"


def unsigned(*numbers: int) -> bytes:
    """Returns the bytes of whole numbers that are not negative."""
    data = bytearray()
    for number in numbers:
        while number >= _MORE:
            data.append(number % _MORE + _MORE)
            number //= _MORE
        data.append(number)
    return bytes(data)


def signed(*numbers: int) -> bytes:
    """Returns the bytes of whole numbers, which are counted 0, -1, 1, -2 and so on."""
    return unsigned(*(2 * number if number >= 0 else -2 * number - 1 for number in numbers))


def real(*numbers: float) -> bytes:
    """Returns the bytes of float64 numbers."""
    return struct.pack(f"<{len(numbers)}d", *numbers)


def block(data: bytes) -> bytes:
    """Returns the bytes after their length."""
    return unsigned(len(data)) + data


def checksum(data: bytes) -> bytes:
    """Returns the four bytes of the CRC-32."""
    return struct.pack("<I", zlib.crc32(data))


def require(holds: Any) -> None:
    """Refuses the data unless this holds."""
    if not holds:
        raise InputError(DAMAGED)


class Cursor:
    """Reads what the functions above write."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.place = 0

    def take(self, count: int) -> bytes:
        """Returns the next bytes."""
        self.place += count
        require(self.place <= len(self._data))
        return self._data[self.place - count : self.place]

    def rest(self) -> bytes:
        """Returns all the bytes that are left."""
        return self.take(len(self._data) - self.place)

    def unsigned(self) -> int:
        """Returns the next number that cannot be negative."""
        number = 0
        for shift in range(0, _WIDEST_NUMBER, 7):
            (byte,) = self.take(1)
            number += byte % _MORE << shift
            if byte < _MORE:
                return number
        raise InputError(DAMAGED)

    def signed(self) -> int:
        """Returns the next number that may be negative."""
        half, is_negative = divmod(self.unsigned(), 2)
        return -half - 1 if is_negative else half

    def real(self) -> float:
        """Returns the next float64."""
        return float(struct.unpack("<d", self.take(8))[0])

    def block(self) -> bytes:
        """Returns the next bytes that follow their length."""
        return self.take(self.unsigned())

    def text(self) -> str:
        """Returns the next block as UTF-8."""
        return self.block().decode(errors="replace")
