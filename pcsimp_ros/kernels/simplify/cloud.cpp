#include "simplify/cloud.hpp"

#include <numeric>

#include "common/parallel.hpp"

namespace pcsimp {
namespace {

void split_box(Boxes& boxes, const Cloud& cloud, Span span) {
  const size_t self = boxes.size();
  boxes.push_back({Float4{}, Float4{}, span.begin, span.end, 0});
  if (span.size() <= kLeafSize) {
    return;
  }
  const int middle = cloud.division(span);
  split_box(boxes, cloud, {span.begin, middle});
  boxes[self].right = int(boxes.size());
  split_box(boxes, cloud, {middle, span.end});
}

void fit_leaf(Box& box, Coordinates points) {
  const Float4 start = points.at(box.begin);
  const Vectors filler{splat(start[0]), splat(start[1]), splat(start[2])};
  Vectors lo = filler, hi = filler;
  for (int i = box.begin; i < box.end; i += kLanes) {
    const Ints live = first(box.end - i);
    const Vectors raw = points.eight(i);
    const Vectors p{select(live, raw.x, filler.x), select(live, raw.y, filler.y),
                    select(live, raw.z, filler.z)};
    lo = {min(lo.x, p.x), min(lo.y, p.y), min(lo.z, p.z)};
    hi = {max(hi.x, p.x), max(hi.y, p.y), max(hi.z, p.z)};
  }
  box.lo = Float4{least(lo.x), least(lo.y), least(lo.z), 0};
  box.hi = Float4{greatest(hi.x), greatest(hi.y), greatest(hi.z), 0};
}

Boxes build_boxes(const Cloud& cloud, int threads) {
  Boxes boxes;
  if (cloud.size == 0) {
    return boxes;
  }
  boxes.reserve(cloud.size / 8 + 1);
  split_box(boxes, cloud, {0, cloud.size});
  for_blocks(int(boxes.size()), 1024, threads_for(cloud.size / 4, threads),
             [&](int begin, int end) {
               for (int b = begin; b < end; ++b) {
                 if (!boxes[b].right) {
                   fit_leaf(boxes[b], cloud.points.view());
                 }
               }
             });
  for (size_t b = boxes.size(); b-- > 0;) {
    Box& box = boxes[b];
    if (box.right) {
      box.lo = min(boxes[b + 1].lo, boxes[box.right].lo);
      box.hi = max(boxes[b + 1].hi, boxes[box.right].hi);
    }
  }
  return boxes;
}

}  // namespace

std::vector<int> boxes_within(const Boxes& boxes, int limit) {
  std::vector<int> found, pending(boxes.empty() ? 0 : 1, 0);
  while (!pending.empty()) {
    int number = pending.back();
    pending.pop_back();
    for (; boxes[number].right && boxes[number].size() > limit; ++number) {
      pending.push_back(boxes[number].right);
    }
    found.push_back(number);
  }
  return found;
}

void Cloud::allocate(int count) {
  size = count;
  points.reserve(count);
  index.reserve(count);
  shared_bits.reserve(count);
}

int Cloud::division(Span span) const {
  // Within a cell of the octree, the fewest shared bits occur once. Whole blocks are compared at a
  // time, which the compiler vectorises, and the last block overlaps the one before it.
  const int16_t* const values = shared_bits.data();
  const int last = span.end - kLeafSize;
  int16_t lowest[kLeafSize];
  std::copy_n(values + last, kLeafSize, lowest);
  for (int begin = span.begin + 1; begin < last; begin += kLeafSize) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < kLeafSize; ++i) {
      lowest[i] = min(lowest[i], values[begin + i]);
    }
  }
  int16_t least = INT16_MAX;
#pragma omp simd reduction(min : least)
  for (int i = 0; i < kLeafSize; ++i) {
    least = min(least, lowest[i]);
  }
  using Shorts = int16_t __attribute__((vector_size(16)));
  const auto matches = [&](int begin, int size) {
    Shorts found{};
    for (int i = 0; i < size; i += 8) {
      found |= load_as<Shorts>(values + begin + i) == least;
    }
    return load_as<std::array<uint64_t, 2>>(&found);
  };
  constexpr int kStride = 2 * kLeafSize;
  int i = span.begin + 1;
  for (; i + kStride <= span.end; i += kStride) {
    if (const auto [front, back] = matches(i, kStride); front | back) {
      break;
    }
  }
  for (;; i += 8) {
    const auto [front, back] = matches(i, 8);
    if (front | back) {
      return i + (front ? __builtin_ctzll(front) : 64 + __builtin_ctzll(back)) / 16;
    }
  }
}

void Cloud::ascending_rows(const int32_t* places, int count, int64_t* found) const {
  if (count == rows) {
    return std::iota(found, found + count, 0);
  }
  // Setting a bit for each row sorts them.
  std::vector<uint64_t> is_chosen(blocks(rows, 64));
  for (int i = 0; i < count; ++i) {
    const int row = index[places[i]];
    is_chosen[row >> 6] |= uint64_t(1) << (row & 63);
  }
  for (size_t word = 0; word < is_chosen.size(); ++word) {
    for (uint64_t left = is_chosen[word]; left; left &= left - 1) {
      *found++ = int64_t(64 * word + __builtin_ctzll(left));
    }
  }
}

const Boxes& Cloud::boxes(int threads) const {
  std::call_once(lazy_->once, [&] { lazy_->boxes = build_boxes(*this, threads); });
  return lazy_->boxes;
}

std::vector<int32_t> Cloud::occupied() const {
  std::vector<int32_t> cells{1};
  for (size_t bit = 0; bit < parted.size() && cells.back() < size; bit += 3) {
    const int32_t* const level = &parted[bit];
    cells.push_back(
        std::accumulate(level, level + min(size_t(3), parted.size() - bit), cells.back()));
  }
  return cells;
}

Cloud Cloud::take(const int32_t* positions, int count) const {
  Cloud part;
  part.allocate(count);
  part.rows = rows;
  part.valid = count;
  part.origin = origin;
  part.unit = unit;
  part.side = side;
  part.is_level = is_level;
  part.parted.resize(parted.size());
  for (int i = 0, next = 0; i < count; next = positions[i++] + 1) {
    int16_t fewest = INT16_MAX;
    for (int j = next; j <= positions[i]; ++j) {
      fewest = min(fewest, shared_bits[j]);
    }
    if (i) {
      ++part.parted[fewest];
    }
    part.shared_bits[i] = fewest;
    part.points.view().set(i, points.view().at(positions[i]));
    part.index[i] = index[positions[i]];
  }
  return part;
}

}  // namespace pcsimp
