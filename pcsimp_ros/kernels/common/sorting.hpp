// Sorts 64-bit items by a key in their middle bits: a radix sort from the lowest digit up.
#pragma once
#include <algorithm>
#include <cstdint>
#include <utility>

namespace pcsimp {

using Item = uint64_t;

inline int bit_width(uint64_t v) { return v ? 64 - __builtin_clzll(v) : 0; }

namespace sorting {

// The passes go to and fro between two arrays, so an even number ends where it began.
constexpr int kDigits = 4;
constexpr int kDigitBits = 11;
constexpr int kDigitValues = 1 << kDigitBits;
// Up to this many items, comparing them is quicker than going through every value of each digit.
constexpr int kFewItems = 128;

inline int digit_of(Item key, int digit) { return key >> digit * kDigitBits & (kDigitValues - 1); }

}  // namespace sorting

constexpr int kWidestKey = sorting::kDigits * sorting::kDigitBits;

// The key starts at `lowest_bit`. The bits below it must ascend already, and no bit above the
// widest key may be set. `spare` needs room for as many items.
inline void sort_items(Item* items, Item* spare, int n, int lowest_bit) {
  using namespace sorting;
  if (n <= kFewItems) {
    return std::sort(items, items + n);
  }
  int places[kDigits][kDigitValues] = {};
  for (int i = 0; i < n; ++i) {
    const Item key = items[i] >> lowest_bit;
    for (int digit = 0; digit < kDigits; ++digit) {
      ++places[digit][digit_of(key, digit)];
    }
  }
  int totals[kDigits] = {};
  for (int value = 0; value < kDigitValues; ++value) {
    for (int digit = 0; digit < kDigits; ++digit) {
      totals[digit] += std::exchange(places[digit][value], totals[digit]);
    }
  }
  for (int digit = 0; digit < kDigits; ++digit) {
    int* const next = places[digit];
    const int shift = lowest_bit + digit * kDigitBits;
#pragma GCC unroll 4
    for (int i = 0; i < n; ++i) {
      const Item item = items[i];
      spare[next[digit_of(item >> shift, 0)]++] = item;
    }
    std::swap(items, spare);
  }
}

}  // namespace pcsimp
