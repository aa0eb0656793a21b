// Sorts distinct 64-bit items: a radix sort from the highest bits, which stops when each item is
// near its place, and one pass of counting that puts it there.
#pragma once
#include <algorithm>
#include <cstdint>
#include <utility>

#include "common/simd.hpp"

namespace pcsimp {

using Item = uint64_t;

inline int bit_width(uint64_t v) { return v ? 64 - __builtin_clzll(v) : 0; }

namespace sorting {

// Items are left unsorted in buckets of at most this many.
constexpr int kBucket = 16;
constexpr int kFewItems = 4;
constexpr int kWidestDigit = 11;
constexpr int kItemsAtOnce = 256;
using Long4 = int64_t __attribute__((vector_size(32)));

// Deals the items into buckets by the highest bits in which they differ, and then large buckets
// likewise. They end in `to` if `ends_in_to`, and in `from` otherwise.
inline void deal(Item* from, Item* to, int n, bool ends_in_to) {
  Item differing = 0;
  for (int i = 0; i < n; ++i) {
    differing |= from[i] ^ from[0];
  }
  const int width = min(min(bit_width(n) - 1, kWidestDigit), bit_width(differing));
  const int shift = bit_width(differing) - width;
  const int digits = 1 << width;
  int ends[1 << kWidestDigit];
  std::fill_n(ends, digits, 0);
#pragma GCC unroll 4
  for (int i = 0; i < n; ++i) {
    ++ends[from[i] >> shift & (digits - 1)];
  }
  struct Large {
    int begin, size;
  } large[(1 << kWidestDigit) + 1];
  int large_count = 0;
  for (int digit = 0, total = 0; digit < digits; ++digit) {
    const int size = std::exchange(ends[digit], total);
    large[large_count] = {total, size};
    large_count += size > kBucket;
    total += size;
  }
#pragma GCC unroll 4
  for (int i = 0; i < n; ++i) {
    to[ends[from[i] >> shift & (digits - 1)]++] = from[i];
  }
  if (!ends_in_to) {
    std::copy_n(to, n, from);
  }
  for (int i = 0; i < large_count; ++i) {
    const auto [begin, size] = large[i];
    deal(to + begin, from + begin, size, !ends_in_to);
  }
}

// An item moves past the smaller ones that follow it in its bucket, and the larger ones before it.
// Other buckets are in order already, so counting a fixed number each way needs no branch.
inline void settle(const Item* from, Item* to, int n) {
  constexpr int kMargin = kBucket - 1;
  constexpr Item kTopBit = Item(1) << 63;
  for (int begin = 0; begin < n; begin += kItemsAtOnce) {
    const int size = min(n - begin, kItemsAtOnce);
    // Vector units compare signed numbers, so the top bit is turned over.
    int64_t padded[kMargin + kItemsAtOnce + kMargin + 4];
    int64_t* const keys = padded + kMargin;
    std::fill_n(padded, kMargin, INT64_MIN);
    std::fill_n(keys + size, kMargin + 4, INT64_MAX);
    for (int i = max(-kMargin, -begin), end = min(size + kMargin, n - begin); i < end; ++i) {
      keys[i] = int64_t(from[begin + i] ^ kTopBit);
    }
    int64_t moves[kItemsAtOnce];
    for (int i = 0; i < size; i += 4) {
      Long4 own, other, forward{}, back{};
      std::memcpy(&own, keys + i, sizeof own);
      for (int offset = 1; offset <= kMargin; ++offset) {
        std::memcpy(&other, keys + i + offset, sizeof other);
        forward -= own > other;
        std::memcpy(&other, keys + i - offset, sizeof other);
        back -= other > own;
      }
      forward -= back;
      std::memcpy(moves + i, &forward, sizeof forward);
    }
#pragma GCC unroll 4
    for (int i = 0; i < size; ++i) {
      to[begin + i + moves[i]] = from[begin + i];
    }
  }
}

}  // namespace sorting

// `spare` needs room for as many items.
inline void sort_items(Item* items, Item* spare, int n) {
  if (n <= sorting::kFewItems) {
    return std::sort(items, items + n);
  }
  if (n > sorting::kBucket) {
    sorting::deal(items, spare, n, true);
  } else {
    std::copy_n(items, n, spare);
  }
  sorting::settle(spare, items, n);
}

}  // namespace pcsimp
