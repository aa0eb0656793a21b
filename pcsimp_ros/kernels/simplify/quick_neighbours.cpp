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

constexpr int kDepth = 3;
constexpr int kListed = kDepth * kLanes;

// A float's bits order as it does, so a key is a squared distance whose lowest bits have given way
// to the candidate's number in its window.
using Shortlist = std::array<int32_t, kListed>;

// Returns the keys of the nearest candidates in each lane.
Shortlist shortlist(Coordinates points, Span window, Float4 probe) {
  Ints keys[kDepth];
  std::fill_n(keys, kDepth, splat(INT32_MAX));
  Ints numbers = lane_numbers();
  for (ptrdiff_t i = window.begin; i < window.end; i += kLanes) {
    const Floats distance = (points.eight(i) - probe).norm2();
    Ints key = (load_as<Ints>(&distance) & splat(-kWidestWindow)) | numbers;
    for (Ints& held : keys) {
      const Ints farther = max(held, key);
      held = min(held, key);
      key = farther;
    }
    numbers = numbers + splat(kLanes);
  }
  return load_as<Shortlist>(keys);
}

// The pairs that Batcher's odd-even merge sort puts in order, in turn.
struct Network {
  static constexpr int kMostPairs = 160;
  int size = 0;
  int lower[kMostPairs] = {};
  int upper[kMostPairs] = {};

  constexpr Network() {
    for (int run = 1; run < kListed; run *= 2) {
      for (int distance = run; distance > 0; distance /= 2) {
        for (int i = distance % run; i + distance < kListed; ++i) {
          const bool is_lower = (i - distance % run) / distance % 2 == 0;
          if (is_lower && i / (2 * run) == (i + distance) / (2 * run)) {
            lower[size] = i;
            upper[size++] = i + distance;
          }
        }
      }
    }
  }
};

// Sorts the shortlists of eight probes at once. Each vector has one rank, with a lane a probe.
std::array<Ints, kListed> ranked(const Shortlist* lists) {
  std::array<Ints, kListed> keys;
  for (int i = 0; i < kListed; i += 4) {
    const auto four = transposed([&](int lane) { return load_as<Float4>(&lists[lane][i]); });
    std::memcpy(&keys[i], &four, sizeof four);
  }
  static constexpr Network network;
#pragma GCC unroll 160
  for (int pair = 0; pair < network.size; ++pair) {
    const Ints a = keys[network.lower[pair]];
    const Ints b = keys[network.upper[pair]];
    keys[network.lower[pair]] = min(a, b);
    keys[network.upper[pair]] = max(a, b);
  }
  return keys;
}

// Writes the first k places of each of some probes, whose places are given by rank.
void write_by_probe(const int32_t (*by_rank)[kLanes], int k, int probes, int32_t* near) {
  // Each probe writes all its places, and the next one overwrites those that are too many.
  int32_t by_probe[kLanes * kMostQuickNeighbours];
  for (int probe = 0; probe < kLanes; probe += 4) {
    const auto eight_from = [&](int rank) {
      return transposed([&](int lane) { return load_as<Float4>(&by_rank[rank + lane][probe]); });
    };
    const auto nearer = eight_from(0);
    const auto farther = eight_from(kLanes);
    for (int i = 0; i < 4; ++i) {
      store(by_probe + (probe + i) * k, nearer[i]);
      store(by_probe + (probe + i) * k + kLanes, farther[i]);
    }
  }
  std::copy_n(by_probe, probes * k, near);
}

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
    for (int probe = begin; probe < end; probe += kLanes) {
      Shortlist lists[kLanes];
      int32_t firsts[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        const int place = min(probe + lane, end - 1) * stride + stride / 2;
        firsts[lane] = std::clamp(place - window / 2, 0, cloud.size - window);
        lists[lane] = shortlist(points, {firsts[lane], firsts[lane] + window}, points.at(place));
      }
      const std::array<Ints, kListed> keys = ranked(lists);
      const Ints in_reach = load_as<Floats>(&keys[k - 1]) <= splat(squared_reach);
      int32_t places[kMostQuickNeighbours][kLanes];
      for (int rank = 0; rank < kMostQuickNeighbours; ++rank) {
        const Ints found = load(firsts) + (keys[rank] & splat(kWidestWindow - 1));
        store(places[rank], select(in_reach, found, splat(-1)));
      }
      write_by_probe(places, k, min(kLanes, end - probe), neighbours + size_t(probe) * k);
    }
  });
}

}  // namespace pcsimp
