// Makes a Cloud: copies the rows, keys and sorts the valid ones, and gathers the distinct points.
#include <tuple>
#include <utility>

#include "simplify/morton_keys.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

constexpr int kChunks = 8;
// So many items are sorted within the cache.
constexpr int kMostInAStretch = 1 << 17;
// Threads share the work more evenly if each has a few stretches.
constexpr int kStretchesPerThread = 2;
constexpr int kWidestBucketBits = 14;
constexpr int kRowsAtOnce = 256;
constexpr float kFarthest = 1e12f;  // in units: keeps float32 sums of squares finite

// Fills in a few of the cloud's points from their rows. Fetching them is a loop of its own, so that
// the compiler vectorises the arithmetic.
template <class T>
void to_local_frame(Cloud& cloud, const T* xyz, Span span) {
  T given[3 * kRowsAtOnce];
  const int32_t* const index = &cloud.index[span.begin];
  const int size = span.size();
#pragma GCC unroll 4
  for (ptrdiff_t i = 0; i < size; ++i) {
    std::memcpy(given + 3 * i, xyz + 3 * size_t(index[i]), 3 * sizeof(T));
  }
  // The unit is a power of two. It is divided by in two steps, since float32 may not hold it.
  const std::array<T, 3> origin{T(cloud.origin[0]), T(cloud.origin[1]), T(cloud.origin[2])};
  const T first_step = T(std::ldexp(1., -std::ilogb(cloud.unit) / 2));
  const T second_step = T(1 / cloud.unit / first_step);
  const auto local = [=](T value, int axis) {
    const float offset = float((value - origin[axis]) * first_step * second_step);
    return min(max(offset, -kFarthest), kFarthest);
  };
  float* const x = &cloud.points.x[span.begin];
  float* const y = &cloud.points.y[span.begin];
  float* const z = &cloud.points.z[span.begin];
#pragma omp simd simdlen(8)
  for (ptrdiff_t i = 0; i < span.size(); ++i) {
    x[i] = local(given[3 * i], 0);
    y[i] = local(given[3 * i + 1], 1);
    z[i] = local(given[3 * i + 2], 2);
  }
}

// Some consecutive items, which one thread sorts and later copies into the cloud.
struct Stretch {
  Span items;
  std::vector<int32_t> parted = std::vector<int32_t>(64);  // as in Cloud
  int repeats = 0;
  int repeats_before = 0;

  void count(const int16_t* shared) {
    for (ptrdiff_t i = max(items.begin, 1), end = items.end; i < end; ++i) {
      if (size_t(shared[i]) < parted.size()) {
        ++parted[shared[i]];
      } else if (shared[i] == kRepeat) {
        ++repeats;
      } else {
        parted.resize(shared[i] + 1);
        ++parted.back();
      }
    }
  }
};

// Deals the items of some chunks into buckets by the bits just below `key_end`, and returns
// stretches of whole buckets that have at least `wanted` items, except for the last.
std::vector<Stretch> deal(const Item* from, const std::vector<Span>& chunks, int key_end, int total,
                          int wanted, Item* to, int threads) {
  const int bucket_bits = std::clamp(bit_width(total) - 6, 0, kWidestBucketBits);
  const int buckets = 1 << bucket_bits;
  // The whole shift could be 64 bits, which one step may not be.
  const auto bucket_of = [=](Item item) { return item >> 1 >> (key_end - bucket_bits - 1); };
  std::vector<int> places(chunks.size() * buckets);
  // The loops work on copies, which the compiler knows that their stores cannot change.
  for_tasks(int(chunks.size()), threads, [&](int c) {
    const auto [counts, of] = std::tuple(&places[c * buckets], bucket_of);
    for (const Item *item = from + chunks[c].begin, *end = from + chunks[c].end; item < end;
         ++item) {
      ++counts[of(*item)];
    }
  });
  std::vector<Stretch> stretches;
  for (int bucket = 0, begin = 0, end = 0; begin < total; ++bucket) {
    for (size_t c = 0; c < chunks.size(); ++c) {
      end += std::exchange(places[c * buckets + bucket], end);
    }
    if (end - begin >= wanted || end == total) {
      stretches.push_back({{begin, end}});
      begin = end;
    }
  }
  for_tasks(int(chunks.size()), threads, [&](int c) {
    const auto [dealt, next, of] = std::tuple(to, &places[c * buckets], bucket_of);
    for (const Item *item = from + chunks[c].begin, *end = from + chunks[c].end; item < end;
         ++item) {
      dealt[next[of(*item)]++] = *item;
    }
  });
  return stretches;
}

// Fills `cloud` from the sorted items, leaving out repeats.
template <class T>
void gather(Cloud& cloud, const Keys<T>& keys, const Item* items, const int16_t* shared,
            std::vector<Stretch>& stretches, int threads) {
  std::vector<int32_t> parted;
  int repeats = 0;
  for (Stretch& stretch : stretches) {
    parted.resize(max(parted.size(), stretch.parted.size()));
    std::transform(stretch.parted.begin(), stretch.parted.end(), parted.begin(), parted.begin(),
                   std::plus<>());
    stretch.repeats_before = repeats;
    repeats += stretch.repeats;
  }
  cloud.repeats.resize(repeats);
  cloud.allocate(cloud.valid - repeats);

  int median = 0;  // the unit is a power of two near the typical spacing
  for (int seen = 1 + parted[0]; 2 * seen < cloud.size;) {
    seen += parted[++median];
  }
  cloud.unit = std::ldexp(1., max(std::ilogb(keys.root_side) - median / 3, -1000));
  cloud.side = keys.root_side / cloud.unit;
  cloud.parted = std::move(parted);
  int middle = (cloud.size - 1) / 2;  // and the origin is the middle one of the distinct points
  for (int i = 0; repeats && i <= middle; ++i) {
    middle += shared[i] == kRepeat;
  }
  std::copy_n(keys.at(items[middle]), 3, cloud.origin.begin());

  for_tasks(int(stretches.size()), threads, [&](int task) {
    const auto [begin, end] = stretches[task].items;
    const int repeats_before = stretches[task].repeats_before;
    const int out = begin - repeats_before;
    const int size = end - begin - stretches[task].repeats;
    const Keys<T> own = keys;
    int32_t* const index = &cloud.index[out];
    int16_t* const shared_bits = &cloud.shared_bits[out];
    if (size == end - begin) {
      std::transform(items + begin, items + end, index, [=](Item item) { return own.row(item); });
      std::copy(shared + begin, shared + end, shared_bits);
    } else {
      auto* repeat = &cloud.repeats[repeats_before];
      for (int i = begin, place = 0; i < end; ++i) {
        if (shared[i] == kRepeat) {
          *repeat++ = {own.row(items[i]), out + place - 1};
        } else {
          index[place] = own.row(items[i]);
          shared_bits[place++] = shared[i];
        }
      }
    }
    for (int first = out; first < out + size; first += kRowsAtOnce) {
      to_local_frame(cloud, keys.xyz, {first, min(first + kRowsAtOnce, out + size)});
    }
  });
}

// Copies rows side by side.
template <class T>
void pack_rows(const Rows rows, Span span, T* copy) {
  if (rows.column_stride == sizeof(T) && rows.row_stride == 3 * sizeof(T)) {
    const char* const from = rows.data + span.begin * rows.row_stride;
    std::memcpy(copy + 3 * size_t(span.begin), from, span.size() * rows.row_stride);
    return;
  }
  if (rows.column_stride == sizeof(T)) {
#pragma GCC unroll 4
    for (ptrdiff_t i = span.begin; i < span.end; ++i) {
      std::memcpy(copy + 3 * i, rows.data + i * rows.row_stride, 3 * sizeof(T));
    }
    return;
  }
  for (int i = span.begin; i < span.end; ++i) {
    for (int a = 0; a < 3; ++a) {
      copy[3 * size_t(i) + a] = rows.template at<T>(i, a);
    }
  }
}

}  // namespace

template <class T>
Cloud order(Rows rows, T* copy, double limit, bool skip_origin, int threads) {
  threads = threads_for(rows.size / 2, threads);
  const int chunks = min(threads, kChunks), chunk = max(blocks(rows.size, chunks), 1);
  std::array<Bounds<T>, kChunks> chunk_bounds;
  std::array<int, kChunks> chunk_valid{};
  const Validity<T> is_valid{T(limit), skip_origin};
  const bool is_borrowed = rows.data == reinterpret_cast<const char*>(copy);
  for_blocks(rows.size, chunk, threads, [&](int begin, int end) {
    Bounds<T> bounds;
    int valid = 0;
    for (int first = begin; first < end; first += 4 * kRowsAtOnce) {
      const Span span{first, min(first + 4 * kRowsAtOnce, end)};
      if (!is_borrowed) {
        pack_rows(rows, span, copy);
      }
      valid += bounds.add_valid(copy + 3 * size_t(first), span.size(), is_valid);
    }
    chunk_bounds[begin / chunk] = bounds;
    chunk_valid[begin / chunk] = valid;
  });
  Cloud cloud;
  cloud.rows = rows.size;
  Bounds<T> bounds;
  for (int c = 0; c < chunks; ++c) {
    if (chunk_valid[c]) {
      bounds.add(chunk_bounds[c].lo, chunk_bounds[c].hi);
      cloud.valid += chunk_valid[c];
    }
  }
  if (cloud.valid == 0) {
    cloud.allocate(0);
    return cloud;
  }

  cloud.is_level = bounds.lo[2] == bounds.hi[2];
  const int row_bits = bit_width(rows.size);
  const int levels = min(kWidestKey, 64 - row_bits) / 3;
  const Keys<T> keys{copy, row_bits, levels, bounds.extent() > 0 ? bounds.extent() : 1};
  Buffer<Item> items(rows.size);
  std::vector<Span> keyed(chunks);
  for_tasks(chunks, threads, [&](int c) {
    const Span span{min(c * chunk, rows.size), min((c + 1) * chunk, rows.size)};
    keys.make_valid(span, keys.cube(bounds, keys.root_side), is_valid,
                    chunk_valid[c] == span.size(), &items[span.begin]);
    keyed[c] = {span.begin, span.begin + chunk_valid[c]};
  });

  std::vector<Stretch> stretches{{{0, cloud.valid}}};
  if (threads > 1 || cloud.valid > 2 * kMostInAStretch) {
    const int wanted = min(blocks(cloud.valid, threads * kStretchesPerThread), kMostInAStretch);
    Buffer<Item> dealt(cloud.valid);
    const int key_end = row_bits + 3 * levels;
    stretches = deal(items.data(), keyed, key_end, cloud.valid, wanted, dealt.data(), threads);
    items = std::move(dealt);
  }

  Buffer<int16_t> shared(cloud.valid);
  for (const Stretch& stretch : stretches) {
    const int begin = stretch.items.begin;
    shared[begin] = begin ? keys.shared(items[begin - 1], items[begin], 0) : int16_t(-1);
  }
  for_tasks_with<Buffer<Item>>(int(stretches.size()), threads, [&](int task, Buffer<Item>& spare) {
    Stretch& stretch = stretches[task];
    const int begin = stretch.items.begin;
    const int size = stretch.items.size();
    spare.reserve(size);
    sort_items(&items[begin], spare.data(), size, row_bits);
    keys.part(&items[begin], spare.data(), &shared[begin], size, 0);
    stretch.count(shared.data());
  });
  gather(cloud, keys, items.data(), shared.data(), stretches, threads);
  return cloud;
}

template Cloud order(Rows, float*, double, bool, int);
template Cloud order(Rows, double*, double, bool, int);

}  // namespace pcsimp
