// Neighbourhoods that are nearly the nearest. Each lane of a vector keeps the nearest few of the
// candidates that pass through it. Near points follow each other in Morton order, so they are dealt
// evenly among the lanes, and hardly any is lost.
#include "candidates.hpp"
#include "features.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

// A region's leaves are found once. Each of its boxes then picks its own among them.
constexpr int kRegionPoints = 4096;
// Gathering candidates for a box pays only if enough probes share them.
constexpr int kBoxPoints = 96;
constexpr int kBoxPointsIfDense = 48;
constexpr int kDenseStride = 2;
// Larger neighbourhoods would not fit in the lanes, and smaller clouds need no shortcut.
constexpr int kMostQuickNeighbours = 16;
constexpr int kFewestForQuickSearch = 48;
constexpr int kMostCandidates = 1 << 16;
// A box's squared radius is widened by this much, which also makes up for the keys' rounding.
constexpr float kLeeway = 1.1f;

// The nearest candidates in each lane, nearest first. A float's bits order as it does, so a key is
// a squared distance whose lower half has given way to the candidate's number.
class Shortlist {
 public:
  static constexpr int kDepth = 3;
  static constexpr int kLength = kDepth * kLanes;
  using Numbers = int32_t[kLength + kLanes];

  Shortlist(Coordinates points, Span span, Float4 probe) {
    std::fill_n(keys_, kDepth, splat(INT32_MAX));
    Ints numbers = lane_numbers();
    for (int i = span.begin; i < span.end; i += kLanes) {
      const Floats distance = (points.eight(i) - probe).norm2();
      Ints key = (load_as<Ints>(&distance) & splat(-kMostCandidates)) | numbers;
      for (Ints& held : keys_) {
        const Ints farther = max(held, key);
        held = min(held, key);
        key = farther;
      }
      numbers = numbers + splat(kLanes);
    }
  }

  // Writes the numbers of the k nearest, and returns the last one's squared distance.
  float nearest(int k, int32_t* numbers) const {
    Ints ranks[kDepth] = {};
    for (const int32_t other : load_as<std::array<int32_t, kLength>>(keys_)) {
      for (int depth = 0; depth < kDepth; ++depth) {
        ranks[depth] = ranks[depth] - (splat(other) < keys_[depth]);
      }
    }
    Floats farthest{};
    for (int depth = 0; depth < kDepth; ++depth) {
      const Ints wanted = ranks[depth] < splat(k);
      pack(numbers, keys_[depth] & splat(kMostCandidates - 1), bits(wanted));
      numbers += count(bits(wanted));
      farthest = max(farthest, keep(wanted, load_as<Floats>(&keys_[depth])));
    }
    return greatest(farthest);
  }

 private:
  Ints keys_[kDepth];
};

// The leaves around a region, with their corners side by side.
class Leaves {
 public:
  void list(const Cloud& cloud, const Box& region, float squared_distance) {
    leaves_.clear();
    for_leaves_near(cloud, region, squared_distance, pending_,
                    [&](const Box& leaf) { leaves_.push_back(&leaf); });
    lows_.reserve(leaves_.size());
    highs_.reserve(leaves_.size());
    picked_.reserve(leaves_.size());
    for (int i = 0; i < int(leaves_.size()); ++i) {
      lows_.view().set(i, leaves_[i]->lo);
      highs_.view().set(i, leaves_[i]->hi);
    }
  }

  // Returns the points of the leaves near a box. Leaves that follow each other make one run.
  const std::vector<Span>& runs_near(const Box box, float squared_distance) {
    const int size = int(leaves_.size());
    int picked = 0;
    for (int i = 0; i < size; i += kLanes) {
      const Floats gaps = squared_gaps(box, lows_.view().eight(i), highs_.view().eight(i));
      const unsigned near = bits((gaps <= splat(squared_distance)) & first(size - i));
      pack(&picked_[picked], lane_numbers() + splat(i), near);
      picked += count(near);
    }
    runs_.resize(picked);
    int runs = 0;
    Span run{0, -1};
    for (int i = 0; i < picked; ++i) {
      const Box& leaf = *leaves_[picked_[i]];
      const bool is_new = leaf.begin != run.end;
      runs += is_new;
      run = {is_new ? leaf.begin : run.begin, leaf.end};
      runs_[runs - 1] = run;
    }
    runs_.resize(runs);
    return runs_;
  }

 private:
  std::vector<const Box*> leaves_;
  std::vector<int> pending_;
  Points lows_, highs_;
  Buffer<int32_t> picked_;
  std::vector<Span> runs_;
};

// The squared radius of the middle point's neighbourhood, among the points beside it in order.
float usual_squared_radius(const Cloud& cloud, const Box& box, int k) {
  const int middle = (box.begin + box.end) / 2;
  const int begin = std::clamp(middle - Shortlist::kLength, 0, cloud.size - kFewestForQuickSearch);
  const Coordinates points = cloud.points.view();
  Shortlist::Numbers numbers;
  const Span beside{begin, begin + kFewestForQuickSearch};
  return Shortlist(points, beside, points.at(middle)).nearest(k, numbers);
}

void choose(const Candidates& candidates, Float4 probe, int k, float squared_reach, int32_t* near) {
  const Span all{0, min(candidates.size, kMostCandidates)};
  Shortlist::Numbers numbers;
  const bool is_found =
      all.size() >= k &&
      Shortlist(candidates.points.view(), all, probe).nearest(k, numbers) <= squared_reach;
  if (is_found) {
    std::transform(numbers, numbers + k, near,
                   [&](int number) { return candidates.places[number]; });
  } else {
    std::fill_n(near, k, -1);
  }
}

struct Scratch {
  std::vector<float> squared_radii;
  Leaves leaves;
  Candidates candidates;
};

}  // namespace

void find_quick_neighbours(const Cloud& cloud, int stride, int k, float reach, int32_t* neighbours,
                           int threads) {
  if (k > kMostQuickNeighbours || cloud.size < kFewestForQuickSearch) {
    return find_neighbours(cloud, stride, k, reach, neighbours, threads);
  }
  const std::vector<int> regions = cloud.boxes_within(kRegionPoints);
  const float squared_reach = min(reach * reach, kLongestSquaredReach);
  const int most_in_a_box = stride <= kDenseStride ? kBoxPointsIfDense : kBoxPoints;
  const auto is_small = [=](const Box& box) { return box.size() <= most_in_a_box; };
  threads = threads_for(2L * cloud.size, threads);
  for_tasks_with<Scratch>(int(regions.size()), threads, [&](int task, Scratch& scratch) {
    auto& [squared_radii, leaves, candidates] = scratch;
    const std::vector<int> boxes = cloud.largest_boxes(is_small, regions[task]);
    squared_radii.clear();
    for (const int number : boxes) {
      const float usual = usual_squared_radius(cloud, cloud.boxes[number], k);
      squared_radii.push_back(min(kLeeway * usual, squared_reach));
    }
    const float widest = *std::max_element(squared_radii.begin(), squared_radii.end());
    leaves.list(cloud, cloud.boxes[regions[task]], widest);
    for (size_t b = 0; b < boxes.size(); ++b) {
      const Box& box = cloud.boxes[boxes[b]];
      const Span probes{probe_count(box.begin, stride), probe_count(box.end, stride)};
      if (probes.size()) {
        candidates.gather(cloud, leaves.runs_near(box, squared_radii[b]), box, squared_radii[b]);
      }
      for (int probe = probes.begin; probe < probes.end; ++probe) {
        const Float4 point = cloud.points.view().at(probe * stride + stride / 2);
        choose(candidates, point, k, squared_reach, neighbours + size_t(probe) * k);
      }
    }
  });
}

}  // namespace pcsimp
