// Morton keys. Points that share a key are keyed again within their own bounds, so neither a far
// stray point nor the key's width can merge distinct positions.
#pragma once
#include <type_traits>

#include "simplify/cloud.hpp"
#include "common/sorting.hpp"

namespace pcsimp {

// An item has a Morton key in its high bits, and an input row in its low ones.
constexpr Item kInvalid = ~Item(0);
// In place of its shared bits, a point has this if it repeats the one before.
constexpr int16_t kRepeat = INT16_MAX;
// Ties come in crowds, so at each one the position of an item this much later is fetched early.
constexpr int kItemsAhead = 16;

// Moves each of up to ten bits to three times its place.
inline uint32_t spread(uint32_t bits) {
  bits = (bits | bits << 16) & 0x030000ff;
  bits = (bits | bits << 8) & 0x0300f00f;
  bits = (bits | bits << 4) & 0x030c30c3;
  return (bits | bits << 2) & 0x09249249;
}

template <class T>
struct Bounds {
  T lo[3] = {T(kInfinity), T(kInfinity), T(kInfinity)};
  T hi[3] = {-T(kInfinity), -T(kInfinity), -T(kInfinity)};

  void add(const T* low, const T* high) {
    for (int a = 0; a < 3; ++a) {
      lo[a] = min(lo[a], low[a]);
      hi[a] = max(hi[a], high[a]);
    }
  }
  // Takes in the valid ones of n packed rows, and returns how many those are.
  int add_valid(const T* xyz, int n, Validity<T> is_valid) {
    constexpr T kNone = T(kInfinity);
    T low_x = lo[0], low_y = lo[1], low_z = lo[2], high_x = hi[0], high_y = hi[1], high_z = hi[2];
    int valid = 0;
#pragma omp simd simdlen(8) reduction(min : low_x, low_y, low_z) \
    reduction(max : high_x, high_y, high_z) reduction(+ : valid)
    for (ptrdiff_t i = 0; i < n; ++i) {
      const T x = xyz[3 * i], y = xyz[3 * i + 1], z = xyz[3 * i + 2];
      const bool counts = is_valid(x, y, z);
      valid += counts;
      low_x = min(low_x, counts ? x : kNone);
      low_y = min(low_y, counts ? y : kNone);
      low_z = min(low_z, counts ? z : kNone);
      high_x = max(high_x, counts ? x : -kNone);
      high_y = max(high_y, counts ? y : -kNone);
      high_z = max(high_z, counts ? z : -kNone);
    }
    *this = {{low_x, low_y, low_z}, {high_x, high_y, high_z}};
    return valid;
  }
  double extent() const {
    return std::max({double(hi[0]) - lo[0], double(hi[1]) - lo[1], double(hi[2]) - lo[2], 0.});
  }
};

template <class T>
struct Keys {
  const T* xyz;
  int row_bits, levels;
  double root_side;

  int row(Item item) const { return int(item & ((Item(1) << row_bits) - 1)); }
  const T* at(Item item) const { return xyz + 3 * size_t(row(item)); }

  // A side too small to divide by is scaled up first, by a power of two.
  struct Cube {
    double lo[3], boost, scale;
  };
  Cube cube(const Bounds<T>& bounds, double side) const {
    const double boost = side < 0x1p-500 ? 0x1p600 : 1;
    return {{bounds.lo[0], bounds.lo[1], bounds.lo[2]}, boost, (1 << levels) / (side * boost)};
  }
  // The key of a point in the cube. The compiler vectorises loops over this.
  Item key(const Cube& cube, T x, T y, T z) const {
    const int last_cell = (1 << levels) - 1;
    const double boost = std::is_same_v<T, float> ? 1 : cube.boost;  // No float32 is that small.
    const T point[3] = {x, y, z};
    uint32_t low = 0;
    uint32_t high = 0;
    for (int a = 0; a < 3; ++a) {
      const int cell = min(int((point[a] - cube.lo[a]) * boost * cube.scale), last_cell);
      low |= spread(cell & 255) << a;
      high |= spread(cell >> 8 & 255) << a;
    }
    return Item(high) << 24 | low;
  }
  // Writes an item for each of these rows. One that is not valid gets kInvalid.
  template <class IsValid>
  void make(Span rows, const Cube cube, IsValid is_valid, Item* items) const {
    const Keys own = *this;
    const T corner[3] = {T(cube.lo[0]), T(cube.lo[1]), T(cube.lo[2])};
    const T* const from = xyz + 3 * size_t(rows.begin);
#pragma omp simd simdlen(8)
    for (ptrdiff_t i = 0; i < rows.size(); ++i) {
      const T x = from[3 * i], y = from[3 * i + 1], z = from[3 * i + 2];
      const bool counts = is_valid(x, y, z);
      const Item key =
          own.key(cube, counts ? x : corner[0], counts ? y : corner[1], counts ? z : corner[2]);
      items[i] = (key << own.row_bits | uint32_t(rows.begin + int(i))) | -Item(!counts);
    }
  }
  // Writes the items of the valid ones of these rows, side by side.
  void make_valid(Span rows, const Cube cube, Validity<T> is_valid, bool are_all_valid,
                  Item* items) const {
    if (are_all_valid) {
      const auto always = [](T, T, T) { return true; };
      return make(rows, cube, always, items);
    }
    make(rows, cube, is_valid, items);
    for (int i = 0, valid = 0; i < rows.size(); ++i) {
      items[valid] = items[i];
      valid += items[i] != kInvalid;
    }
  }
  int16_t shared(Item a, Item b, int level) const {
    return int16_t(3 * (level + levels) - bit_width((a ^ b) >> row_bits));
  }

  // Fills shared_bits[1..n) for sorted items keyed in a cube of octree level `level`.
  void part(Item* items, Item* spare, int16_t* shared_bits, int n, int level) const {
    const Keys own = *this;  // The compiler knows that stores cannot change a copy.
#pragma GCC unroll 4
    for (ptrdiff_t i = 1; i < n; ++i) {
      shared_bits[i] = own.shared(items[i - 1], items[i], level);
    }
    // Items with one key share all of its bits.
    const int16_t all_bits = own.shared(0, 0, level);
    const auto next_tie = [&](int from) {
      return int(std::find(shared_bits + from, shared_bits + n, all_bits) - shared_bits);
    };
    for (int end = next_tie(1); end < n; end = next_tie(end)) {
      const int begin = end - 1;
      for (; end < n && shared_bits[end] == all_bits; ++end) {
        __builtin_prefetch(own.at(items[min(end + kItemsAhead, n - 1)]));
      }
      refine(items + begin, spare, shared_bits + begin, end - begin, level + levels);
    }
  }
  void refine(Item* items, Item* spare, int16_t* shared_bits, int n, int level) const {
    const T* const first = at(items[0]);
    const auto repeats_first = [&](Item item) { return std::equal(first, first + 3, at(item)); };
    if (std::all_of(items + 1, items + n, repeats_first)) {
      return std::fill(shared_bits + 1, shared_bits + n, kRepeat);
    }
    Bounds<T> bounds;
    for (int i = 0; i < n; ++i) {
      bounds.add(at(items[i]), at(items[i]));
    }
    const double extent = bounds.extent();
    double side = std::ldexp(root_side, -level);
    for (; side / 2 >= extent; side /= 2) {
      ++level;
    }
    const Cube own = cube(bounds, max(side, extent));
    for (int i = 0; i < n; ++i) {
      const T* const p = at(items[i]);
      items[i] = key(own, p[0], p[1], p[2]) << row_bits | Item(row(items[i]));
    }
    sort_items(items, spare, n, row_bits);
    part(items, spare, shared_bits, n, level);
  }
};

}  // namespace pcsimp
