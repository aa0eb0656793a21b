// Copies chosen rows of an array. NumPy's take calls memmove for each row of 12 or 24 bytes, and
// first packs an array whose rows have gaps between them.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>

namespace pcsimp {

struct ByteRows {
  const char* data;
  size_t size;
  ptrdiff_t stride;
  size_t bytes;  // The size of one row.
};

// Where `kBytes` is not 0 it is the size of a row, which lets the compiler copy one in place.
template <size_t kBytes>
void copy_rows_of(const ByteRows from, const int64_t* rows, size_t count, char* to) {
  const size_t bytes = kBytes ? kBytes : from.bytes;
  for (size_t i = 0; i < count; ++i) {
    if (size_t(rows[i]) >= from.size) {
      throw std::out_of_range("a number names no row");
    }
    const char* const row = from.data + rows[i] * from.stride;
    if constexpr (kBytes == 0) {
      std::memmove(to + i * bytes, row, bytes);
    } else {
      char copy[kBytes];
      std::memcpy(copy, row, kBytes);
      std::memcpy(to + i * kBytes, copy, kBytes);
    }
  }
}

// `to` may lie within `from`, as long as no row is overwritten before it has been read.
inline void copy_rows(const ByteRows from, const int64_t* rows, size_t count, char* to) {
  switch (from.bytes) {
    case 1:
      return copy_rows_of<1>(from, rows, count, to);
    case 4:
      return copy_rows_of<4>(from, rows, count, to);
    case 8:
      return copy_rows_of<8>(from, rows, count, to);
    case 12:
      return copy_rows_of<12>(from, rows, count, to);
    case 24:
      return copy_rows_of<24>(from, rows, count, to);
    default:
      return copy_rows_of<0>(from, rows, count, to);
  }
}

}  // namespace pcsimp
