// Morton ordering. Points that share a key are keyed again within their own bounds, so neither a
// far stray point nor the key's width can merge distinct positions.
#include <tuple>
#include <utility>

#include "cloud.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

using Item = uint64_t;  // Morton key above, input row below
constexpr int16_t kRepeat = INT16_MAX;
constexpr int kChunks = 8;
constexpr Item kTopBit = Item(1) << 63;
constexpr int kFewItems = 40;
constexpr int kHand = 16;
constexpr int kWidestDigit = 11;
constexpr int kKeysAtOnce = 256;
using Long4 = int64_t __attribute__((vector_size(32)));
constexpr double kFarthest = 1e12;  // in units: keeps float32 sums of squares finite

// Moves each of up to ten bits to three times its place.
uint32_t spread(uint32_t bits) {
  bits = (bits | bits << 16) & 0x030000ff;
  bits = (bits | bits << 8) & 0x0300f00f;
  bits = (bits | bits << 4) & 0x030c30c3;
  return (bits | bits << 2) & 0x09249249;
}

int bit_width(uint64_t v) { return v ? 64 - __builtin_clzll(v) : 0; }

// A point as one vector. Its fourth lane repeats the third.
template <class T>
struct Position {
  typedef T Lanes __attribute__((vector_size(4 * sizeof(T))));
  Lanes lanes;
  explicit Position(const T* p) : lanes{p[0], p[1], p[2], p[2]} {}
};

template <class T>
struct Bounds {
  using Lanes = typename Position<T>::Lanes;
  Lanes lo = Lanes{} + T(kInfinity);
  Lanes hi = Lanes{} - T(kInfinity);
  void add(const Position<T>& p) {
    lo = lo < p.lanes ? lo : p.lanes;
    hi = hi > p.lanes ? hi : p.lanes;
  }
  void add(const Bounds& other) {
    lo = lo < other.lo ? lo : other.lo;
    hi = hi > other.hi ? hi : other.hi;
  }
  double extent() const {
    return std::max({double(hi[0]) - lo[0], double(hi[1]) - lo[1], double(hi[2]) - lo[2], 0.});
  }
};

// Sorts a few distinct items by counting those below each, which needs no branch.
void sort_few(const Item* from, Item* to, int n) {
  // Vector units compare signed numbers, so the top bit is turned over.
  int64_t keys[kFewItems];
  const int padded = blocks(n, 4) * 4;
  for (int i = 0; i < padded; ++i) {
    keys[i] = i < n ? int64_t(from[i] ^ kTopBit) : INT64_MAX;
  }
  for (int first = 0; first < n; first += 4) {
    Long4 ranks{};
    const Long4 own = {keys[first], keys[first + 1], keys[first + 2], keys[first + 3]};
    for (int other = 0; other < n; ++other) {
      ranks -= own > keys[other];
    }
    for (int lane = 0; lane < min(4, n - first); ++lane) {
      to[ranks[lane]] = Item(own[lane]) ^ kTopBit;
    }
  }
}

// Deals distinct items out by the highest bits in which they differ, and then sorts each hand.
void sort_items(Item* items, Item* spare, int n) {
  if (n <= kFewItems) {
    return sort_few(items, items, n);
  }
  Item differing = 0;
  for (int i = 0; i < n; ++i) {
    differing |= items[i] ^ items[0];
  }
  const int width = min(min(bit_width(n), kWidestDigit), bit_width(differing));
  const int shift = bit_width(differing) - width;
  const int digits = 1 << width;
  int ends[1 << kWidestDigit];
  std::fill_n(ends, digits, 0);
  for (int i = 0; i < n; ++i) {
    ++ends[items[i] >> shift & (digits - 1)];
  }
  for (int digit = 0, total = 0; digit < digits; ++digit) {
    total += std::exchange(ends[digit], total);
  }
  for (int i = 0; i < n; ++i) {
    spare[ends[items[i] >> shift & (digits - 1)]++] = items[i];
  }
  // Small hands that lie side by side are sorted together.
  int begin = 0;
  for (int digit = 0; digit < digits; ++digit) {
    if (digit + 1 < digits && ends[digit + 1] - begin <= kHand) {
      continue;
    }
    const int size = ends[digit] - begin;
    if (size <= kFewItems) {
      sort_few(spare + begin, items + begin, size);
    } else {
      std::copy_n(spare + begin, size, items + begin);
      sort_items(items + begin, spare + begin, size);
    }
    begin = ends[digit];
  }
}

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
  // Gives items new keys. The steps are separate loops, so that the compiler vectorises them.
  void make(Item* items, int n, const Cube cube) const {
    const int last_cell = (1 << levels) - 1;
    const int shift = row_bits;
    for (; n > 0; n -= kKeysAtOnce, items += kKeysAtOnce) {
      const int size = min(n, kKeysAtOnce);
      T axes[3][kKeysAtOnce];
      for (int i = 0; i < size; ++i) {
        const T* const p = at(items[i]);
        for (int a = 0; a < 3; ++a) {
          axes[a][i] = p[a];
        }
      }
      for (int i = 0; i < size; ++i) {
        uint32_t low = 0;
        uint32_t high = 0;
        for (int a = 0; a < 3; ++a) {
          const int cell = min(int((axes[a][i] - cube.lo[a]) * cube.boost * cube.scale), last_cell);
          low |= spread(cell & 255) << a;
          high |= spread(cell >> 8 & 255) << a;
        }
        items[i] = (Item(high) << 24 | low) << shift | (items[i] & ((Item(1) << shift) - 1));
      }
    }
  }
  bool is_alike(Item a, Item b) const { return !((a ^ b) >> row_bits); }
  int16_t shared(Item a, Item b, int level) const {
    return int16_t(3 * (level + levels) - bit_width((a ^ b) >> row_bits));
  }

  // Fills shared_bits[1..n) for sorted items keyed in a cube of octree level `level`.
  void part(Item* items, Item* spare, int16_t* shared_bits, int n, int level) const {
    const Keys own = *this;  // The compiler knows that stores cannot change a copy.
    for (int i = 1; i < n; ++i) {
      if (own.is_alike(items[i - 1], items[i])) {
        const int begin = i - 1;
        while (i < n && own.is_alike(items[begin], items[i])) {
          ++i;
        }
        if (i < n) {
          shared_bits[i] = own.shared(items[begin], items[i], level);
        }
        refine(items + begin, spare + begin, shared_bits + begin, i - begin, level + levels);
      } else {
        shared_bits[i] = own.shared(items[i - 1], items[i], level);
      }
    }
  }
  void refine(Item* items, Item* spare, int16_t* shared_bits, int n, int level) const {
    Bounds<T> bounds;
    for (int i = 0; i < n; ++i) {
      bounds.add(Position(at(items[i])));
    }
    const double extent = bounds.extent();
    if (extent == 0) {
      return std::fill(shared_bits + 1, shared_bits + n, kRepeat);
    }
    double side = std::ldexp(root_side, -level);
    for (; side / 2 >= extent; side /= 2) {
      ++level;
    }
    make(items, n, cube(bounds, max(side, extent)));
    sort_items(items, spare, n);
    part(items, spare, shared_bits, n, level);
  }
};

// Fills `cloud` from the sorted items, leaving out repeats.
template <class T>
void gather(Cloud& cloud, const Keys<T>& keys, const Item* items, const int16_t* shared,
            int threads) {
  const int n = cloud.valid, block = 16384;
  std::vector<int> starts(blocks(n, block) + 1, 0);  // the repeats before each block
  std::vector<int32_t> parted(64, 0);
  for (int begin = 0; begin < n; begin += block) {
    int repeats = starts[begin / block];
    for (int i = max(begin, 1), end = min(begin + block, n); i < end; ++i) {
      if (size_t(shared[i]) < parted.size()) {
        ++parted[shared[i]];
      } else if (shared[i] == kRepeat) {
        ++repeats;
      } else {
        parted.resize(shared[i] + 1);
        ++parted.back();
      }
    }
    starts[begin / block + 1] = repeats;
  }
  cloud.repeats.resize(starts.back());
  cloud.allocate(n - starts.back());

  int median = 0;  // the unit is a power of two near the typical spacing
  for (int seen = 1 + parted[0]; 2 * seen < cloud.size;) {
    seen += parted[++median];
  }
  cloud.unit = std::ldexp(1., max(std::ilogb(keys.root_side) - median / 3, -1000));
  cloud.side = keys.root_side / cloud.unit;
  cloud.parted = std::move(parted);
  int middle = (cloud.size - 1) / 2;  // and the origin is the middle one of the distinct points
  for (int i = 0; starts.back() && i <= middle; ++i) {
    middle += shared[i] == kRepeat;
  }
  std::copy_n(keys.at(items[middle]), 3, cloud.origin.begin());

  for_blocks(n, block, threads, [&](int begin, int end) {
    const auto [own, origin, scale] = std::tuple(keys, cloud.origin, 1 / cloud.unit);
    float* const axes[3] = {cloud.points.x.data(), cloud.points.y.data(), cloud.points.z.data()};
    const auto [index, shared_bits] = std::tuple(cloud.index.data(), cloud.shared_bits.data());
    for (int i = begin, out = begin - starts[begin / block]; i < end;) {
      T given[3][kKeysAtOnce];
      int size = 0;
      for (const int stop = min(i + kKeysAtOnce, end); i < stop; ++i) {
        if (shared[i] == kRepeat) {
          cloud.repeats[i - out - size] = {own.row(items[i]), out + size - 1};
          continue;
        }
        const T* const p = own.at(items[i]);
        for (int a = 0; a < 3; ++a) {
          given[a][size] = p[a];
        }
        index[out + size] = own.row(items[i]);
        shared_bits[out + size] = shared[i];
        ++size;
      }
      for (int a = 0; a < 3; ++a) {
        for (int j = 0; j < size; ++j) {
          axes[a][out + j] =
              float(min(max((given[a][j] - origin[a]) * scale, -kFarthest), kFarthest));
        }
      }
      out += size;
    }
  });
}

}  // namespace

template <class T>
Cloud order(Rows rows, T* copy, double limit, bool skip_origin, int threads) {
  threads = threads_for(rows.size, threads);
  const int chunks = threads == 1 ? 1 : kChunks, chunk = max(blocks(rows.size, chunks), 1);
  Buffer<Item> unsorted(rows.size);
  std::array<Bounds<T>, kChunks> chunk_bounds;
  std::array<int, kChunks> chunk_valid{};
  for_blocks(rows.size, chunk, threads, [&](int begin, int end) {
    const auto [from, to, largest] = std::tuple(rows, copy, T(limit));
    const auto [valid, skips] = std::tuple(unsorted.data(), skip_origin);
    Bounds<T> bounds;
    int out = begin;
    for (int i = begin; i < end; ++i) {
      T p[3];
      for (int a = 0; a < 3; ++a) {
        to[3 * size_t(i) + a] = p[a] = from.template at<T>(i, a);
      }
      if (!is_valid(p, largest, skips)) {
        continue;
      }
      bounds.add(Position(p));
      valid[out++] = Item(i);
    }
    chunk_bounds[begin / chunk] = bounds;
    chunk_valid[begin / chunk] = out - begin;
  });
  Cloud cloud;
  Bounds<T> bounds;
  for (int c = 0; c < chunks; ++c) {
    if (chunk_valid[c]) {
      bounds.add(chunk_bounds[c]);
      cloud.valid += chunk_valid[c];
    }
  }
  if (cloud.valid == 0) {
    cloud.allocate(0);
    return cloud;
  }

  const int row_bits = bit_width(rows.size), levels = min(14, (64 - row_bits) / 3);
  const Keys<T> keys{copy, row_bits, levels, bounds.extent() > 0 ? bounds.extent() : 1};
  const int top_bits = std::clamp(bit_width(cloud.valid) - 6, 0, 14), buckets = 1 << top_bits;
  const int top_shift = 3 * levels - top_bits;
  const auto bucket = [=](Item item) { return item >> row_bits >> top_shift; };
  std::vector<int> places(size_t(chunks) * buckets, 0), starts(buckets + 1, cloud.valid);
  // The loops work on copies, which the compiler knows that their stores cannot change.
  for_tasks(chunks, threads, [&](int c) {
    Item* const first = &unsorted[c * chunk];
    keys.make(first, chunk_valid[c], keys.cube(bounds, keys.root_side));
    const auto [counts, of] = std::tuple(&places[c * buckets], bucket);
    for (Item *item = first, *end = item + chunk_valid[c]; item < end; ++item) {
      ++counts[of(*item)];
    }
  });
  for (int b = 0, total = 0; b < buckets; ++b) {
    starts[b] = total;
    for (int c = 0; c < chunks; ++c) {
      total += std::exchange(places[c * buckets + b], total);
    }
  }
  Buffer<Item> items(cloud.valid);
  for_tasks(chunks, threads, [&](int c) {
    const auto [to, next, of] = std::tuple(items.data(), &places[c * buckets], bucket);
    for (Item *item = &unsorted[c * chunk], *end = item + chunk_valid[c]; item < end; ++item) {
      to[next[of(*item)]++] = *item;
    }
  });

  Buffer<int16_t> shared(cloud.valid);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  for (size_t b = 0; b + 1 < starts.size(); ++b) {
    shared[starts[b]] = b ? keys.shared(items[starts[b - 1]], items[starts[b]], 0) : int16_t(-1);
  }
  for_tasks(int(starts.size()) - 1, threads, [&](int b) {
    const int begin = starts[b], n = starts[b + 1] - begin;
    sort_items(&items[begin], &unsorted[begin], n);
    keys.part(&items[begin], &unsorted[begin], &shared[begin], n, 0);
  });
  unsorted = {};
  gather(cloud, keys, items.data(), shared.data(), threads);
  cloud.build_boxes(threads);
  return cloud;
}

template Cloud order(Rows, float*, double, bool, int);
template Cloud order(Rows, double*, double, bool, int);

}  // namespace pcsimp
