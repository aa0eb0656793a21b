#include "cloud.hpp"

#include <numeric>

#include "parallel.hpp"

namespace pcsimp {
namespace {

constexpr int kLeafSize = 32;

// For a range of eight or more whose least value occurs once.
int place_of_least(const int16_t* values, int begin, int end) {
  using Shorts = int16_t __attribute__((vector_size(16)));
  Shorts lowest = load_as<Shorts>(values + end - 8);
  for (int i = begin; i < end - 8; i += 8) {
    lowest = min(lowest, load_as<Shorts>(values + i));
  }
  int16_t least = lowest[0];
  for (int lane = 1; lane < 8; ++lane) {
    least = min(least, lowest[lane]);
  }
  for (int i = begin;; i += 8) {
    const Shorts found = load_as<Shorts>(values + i) == least;
    const auto [front, back] = load_as<std::array<uint64_t, 2>>(&found);
    if (front | back) {
      return i + (front ? __builtin_ctzll(front) : 64 + __builtin_ctzll(back)) / 16;
    }
  }
}

void split_box(std::vector<Box>& boxes, const int16_t* shared, int begin, int end) {
  const size_t self = boxes.size();
  boxes.push_back({Float4{}, Float4{}, begin, end, 0});
  if (end - begin <= kLeafSize) {
    return;
  }
  const int middle = place_of_least(shared, begin + 1, end);
  split_box(boxes, shared, begin, middle);
  boxes[self].right = int(boxes.size());
  split_box(boxes, shared, middle, end);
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

}  // namespace

void Cloud::allocate(int count) {
  size = count;
  points.reserve(count);
  index.reserve(count);
  shared_bits.reserve(count);
}

void Cloud::build_boxes(int threads) {
  if (size == 0) {
    return;
  }
  boxes.reserve(size / 8 + 1);
  split_box(boxes, shared_bits.data(), 0, size);
  for_blocks(int(boxes.size()), 1024, threads_for(size / 4, threads), [&](int begin, int end) {
    for (int b = begin; b < end; ++b) {
      if (!boxes[b].right) {
        fit_leaf(boxes[b], points.view());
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
  part.valid = count;
  part.origin = origin;
  part.unit = unit;
  part.side = side;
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
  part.build_boxes(1);
  return part;
}

}  // namespace pcsimp
