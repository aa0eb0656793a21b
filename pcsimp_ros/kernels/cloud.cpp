#include "cloud.hpp"

#include "parallel.hpp"

namespace pcsimp {
namespace {

constexpr int kLeafSize = 32;

void split_box(std::vector<Box>& boxes, const int16_t* shared, int begin, int end) {
  const size_t self = boxes.size();
  boxes.push_back({Float4{}, Float4{}, begin, end, 0});
  if (end - begin <= kLeafSize) return;
  int16_t fewest = INT16_MAX;
  for (int i = begin + 1; i < end; ++i) fewest = min(fewest, shared[i]);
  int middle = begin + 1;
  for (; middle + 16 < end; middle += 16) {
    int16_t found = 0;
    for (int i = 0; i < 16; ++i) found |= int16_t(shared[middle + i] == fewest);
    if (found) break;
  }
  while (shared[middle] != fewest) ++middle;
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
    const Vectors p{select(live, raw.x, filler.x), select(live, raw.y, filler.y), select(live, raw.z, filler.z)};
    lo = {min(lo.x, p.x), min(lo.y, p.y), min(lo.z, p.z)};
    hi = {max(hi.x, p.x), max(hi.y, p.y), max(hi.z, p.z)};
  }
  box.lo = Float4{least(lo.x), least(lo.y), least(lo.z), 0};
  box.hi = Float4{greatest(hi.x), greatest(hi.y), greatest(hi.z), 0};
}

}  // namespace

void Cloud::allocate(int count) {
  size = count;
  points.reserve(count), index.reserve(count), shared_bits.reserve(count);
}

void Cloud::build_boxes(int threads) {
  if (size == 0) return;
  boxes.reserve(size / 8 + 1);
  split_box(boxes, shared_bits.data(), 0, size);
  for_blocks(int(boxes.size()), 4096, threads_for(size / 32, threads), [&](int begin, int end) {
    for (int b = begin; b < end; ++b)
      if (!boxes[b].right) fit_leaf(boxes[b], points.view());
  });
  for (size_t b = boxes.size(); b-- > 0;) {
    Box& box = boxes[b];
    if (box.right) box.lo = min(boxes[b + 1].lo, boxes[box.right].lo), box.hi = max(boxes[b + 1].hi, boxes[box.right].hi);
  }
}

Cloud Cloud::take(const int32_t* positions, int count) const {
  Cloud part;
  part.allocate(count);
  part.valid = count, part.origin = origin, part.unit = unit, part.side = side;
  part.parted.resize(parted.size());
  for (int i = 0, next = 0; i < count; next = positions[i++] + 1) {
    int16_t fewest = INT16_MAX;
    for (int j = next; j <= positions[i]; ++j) fewest = min(fewest, shared_bits[j]);
    if (i) ++part.parted[fewest];
    part.shared_bits[i] = fewest;
    part.points.view().set(i, points.view().at(positions[i]));
    part.index[i] = index[positions[i]];
  }
  part.build_boxes(1);
  return part;
}

std::vector<int> Cloud::boxes_within(int limit) const {
  std::vector<int> found, pending(boxes.empty() ? 0 : 1, 0);
  while (!pending.empty()) {
    const int b = pending.back();
    pending.pop_back();
    if (boxes[b].size() <= limit || !boxes[b].right) found.push_back(b);
    else pending.insert(pending.end(), {boxes[b].right, b + 1});
  }
  return found;
}

}  // namespace pcsimp
