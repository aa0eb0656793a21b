// Bisecting k-means within each cluster of a cloud, and one real point for each group.
#pragma once
#include "members.hpp"

namespace pcsimp {

// What splitting a group is worth. Lengths are in the cloud's units.
struct Gain {
  bool squared;     // the fall in summed squared distance; otherwise in summed distance
  float thickness;  // plus this for each unit of the members' distance from the group's plane
  float tail;       // plus this for each unit by which a member lies past `tail_start`
  float tail_start;
  float gap;  // a group with a member farther than this from its central point goes first
};

// How groups are settled and their points chosen.
struct Choice {
  int batch;                // groups that come from one parent trade members, this many at most
  int steps;                // of Lloyd's algorithm
  const float* normals;     // by probe; without them a group gives the member nearest its centre
  const int32_t* probe_of;  // by point
  float plane;  // cost of a member's distance along its normal, beside weight * distance
  float gap;    // a candidate that leaves a member farther than this comes last
};

class Groups {
 public:
  Groups(const Cloud& cloud, const float* weights, const int32_t* labels, int clusters, Gain gain,
         int threads);

  // Splits each cluster's best group until it has limits[c] groups or no gain reaches `threshold`.
  // Returns the number of groups in all.
  int split(float threshold, const int32_t* limits);

  // From the first quotas[c] groups of each cluster: the chosen points and the groups' centres.
  void choose(const int32_t* quotas, const Choice& choice, int32_t* places, float* centres) const;

  struct Group {
    float centre[3];
    int8_t axis[3];  // coarse is enough to start 2-means, and groups are most of the memory
    int begin, end;
    int children;  // the first of two, or 0. Children are numbered in the order of the splits.
  };
  struct Cluster {
    Weighted members;
    int size;
    std::vector<Group> groups;
    std::vector<uint64_t> queue;  // a heap: gain above, group below
    std::vector<float> gains;     // of each split, and never above the one before
    int count() const { return size ? int(gains.size()) + 1 : 0; }
  };
  std::vector<Cluster> clusters;
  int cloud_size;

 private:
  void add_group(Cluster& cluster, int begin, int end) const;

  WeightedPoints members_;
  std::vector<int> largest_first_;
  Gain gain_;
  int threads_;
};

// For each lane, the member of [begin, end) nearest `centre` among those that fall in that lane.
struct Nearest {
  Floats distance = splat(kInfinity);
  Ints member;
  Nearest(Coordinates points, int begin, int end, Float4 centre) : member(splat(begin)) {
    for (int i = begin; i < end; i += kLanes) {
      const Floats d = (points.eight(i) - centre).norm2();
      const Ints nearer = (d < distance) & first(end - i);
      member = select(nearer, lane_numbers() + splat(i), member);
      distance = select(nearer, d, distance);
    }
  }
  int best() const { return member[least_lane(distance)]; }
};

}  // namespace pcsimp
