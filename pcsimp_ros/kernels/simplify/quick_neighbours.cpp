// Neighbourhoods without a search: the nearest among the points beside a probe in Morton order.
// Each lane of a vector keeps the nearest few of the candidates that pass through it. Near points
// follow each other in that order, so they are dealt evenly among the lanes, and hardly any is
// lost.
#include "simplify/features.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

// Larger neighbourhoods would not fit in the lanes.
constexpr int kMostQuickNeighbours = 16;
constexpr int kProbesPerTask = 512;

// The nearest candidates in each lane, nearest first. A float's bits order as it does, so a key is
// a squared distance whose lowest bits have given way to the candidate's number.
class Shortlist {
 public:
  Shortlist(Coordinates points, Span window, Float4 probe) : first_(window.begin) {
    std::fill_n(keys_, kDepth, splat(INT32_MAX));
    Ints numbers = lane_numbers();
    for (int i = window.begin; i < window.end; i += kLanes) {
      const Floats distance = (points.eight(i) - probe).norm2();
      Ints key = (load_as<Ints>(&distance) & splat(-kWidestWindow)) | numbers;
      for (Ints& held : keys_) {
        const Ints farther = max(held, key);
        held = min(held, key);
        key = farther;
      }
      numbers = numbers + splat(kLanes);
    }
  }

  // Writes the places of the k nearest, or -1s unless all are within reach.
  void nearest(int k, float squared_reach, int32_t* near) const {
    Ints ranks[kDepth] = {};
    for (const int32_t other : load_as<std::array<int32_t, kDepth * kLanes>>(keys_)) {
      for (int depth = 0; depth < kDepth; ++depth) {
        ranks[depth] = ranks[depth] - (splat(other) < keys_[depth]);
      }
    }
    int32_t places[(kDepth + 1) * kLanes];
    int found = 0;
    for (int depth = 0; depth < kDepth; ++depth) {
      const Ints in_reach = load_as<Floats>(&keys_[depth]) <= splat(squared_reach);
      const unsigned wanted = bits((ranks[depth] < splat(k)) & in_reach);
      pack(places + found, splat(first_) + (keys_[depth] & splat(kWidestWindow - 1)), wanted);
      found += count(wanted);
    }
    if (found == k) {
      std::copy_n(places, k, near);
    } else {
      std::fill_n(near, k, -1);
    }
  }

 private:
  static constexpr int kDepth = 3;
  Ints keys_[kDepth];
  int first_;
};

}  // namespace

void find_quick_neighbours(const Cloud& cloud, int stride, int k, float reach, int window,
                           int32_t* neighbours, int threads) {
  if (k > kMostQuickNeighbours || cloud.size < window) {
    return find_neighbours(cloud, stride, k, reach, neighbours, threads);
  }
  const Coordinates points = cloud.points.view();
  const float squared_reach = min(reach * reach, kLongestSquaredReach);
  const int probes = probe_count(cloud.size, stride);
  for_blocks(probes, kProbesPerTask, threads_for(cloud.size, threads), [&](int begin, int end) {
    for (int probe = begin; probe < end; ++probe) {
      const int place = probe * stride + stride / 2;
      const int first = std::clamp(place - window / 2, 0, cloud.size - window);
      const Shortlist shortlist(points, {first, first + window}, points.at(place));
      shortlist.nearest(k, squared_reach, neighbours + size_t(probe) * k);
    }
  });
}

}  // namespace pcsimp
