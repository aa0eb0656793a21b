// The members of each cluster, as runs of consecutive points: Morton order keeps the runs long.
#pragma once
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "simplify/cloud.hpp"

namespace pcsimp {

class Members {
 public:
  // Points labelled -1 belong to no cluster.
  Members(const int32_t* labels, int n, int clusters)
      : sizes(clusters, 0), starts_(clusters + 1, 0) {
    std::vector<Run> found;
    for (int begin = 0, end; begin < n; begin = end) {
      const int32_t label = labels[begin];
      for (end = begin + 1; end < n && labels[end] == label;) {
        ++end;
      }
      if (label >= clusters) {
        throw std::out_of_range("a label names no cluster");
      }
      if (label >= 0) {
        found.push_back({begin, end});
        sizes[label] += end - begin;
        ++starts_[label];
      }
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    runs_.resize(found.size());
    for (size_t r = found.size(); r-- > 0;) {
      runs_[--starts_[labels[found[r].begin]]] = found[r];
    }
  }

  // Copies a cluster's points, weights and places in the cloud, and clears the vector that follows.
  void copy(int cluster, const Cloud& cloud, const float* weights, Coordinates to,
            float* weights_to, int32_t* places_to) const {
    const Coordinates from = cloud.points.view();
    int n = 0;
    for (int r = starts_[cluster]; r < starts_[cluster + 1]; ++r) {
      for (int i = runs_[r].begin, end = runs_[r].end; i < end; i += kLanes) {
        to.set(n, from.eight(i));
        store(places_to + n, lane_numbers() + splat(i));
        if (!weights) {
          store(weights_to + n, splat(1.f));
        } else if (i + kLanes <= cloud.size) {
          store(weights_to + n, load(weights + i));
        } else {
          std::copy(weights + i, weights + end, weights_to + n);
        }
        n += min(kLanes, end - i);
      }
    }
    to.set(n, Vectors{});
    store(weights_to + n, Floats{});
    store(places_to + n, Ints{});
  }

  std::vector<int> sizes;

 private:
  struct Run {
    int begin, end;
  };
  std::vector<int> starts_;
  std::vector<Run> runs_;
};

// A borrowed run of weighted points that remember their places in the cloud.
struct Weighted {
  Coordinates points;
  float* weight;
  int32_t* place;
  Weighted from(size_t i) const {
    return {{points.x + i, points.y + i, points.z + i}, weight + i, place + i};
  }
};

struct WeightedPoints {
  Points points;
  Buffer<float> weight;
  Buffer<int32_t> place;
  void reserve(size_t size) {
    points.reserve(size);
    weight.reserve(size);
    place.reserve(size);
  }
  Weighted view() const { return {points.view(), weight.data(), place.data()}; }
};

}  // namespace pcsimp
