// A k-d tree in float64 for the error measures and for ICP. It shares no search with the
// simplifier, whose results it judges.
#pragma once
#include <vector>

#include "common/simd.hpp"

namespace pcsimp {

struct Site {
  double xyz[3];
  int32_t row;
  int32_t count = 1;  // How many rows have this position.
};

// The nearest site that a search has found so far.
struct Match {
  double squared_distance;
  int32_t row = -1;
};

// Eight positions that go through a tree together, one in each lane.
struct Packet {
  double xyz[3][kLanes];

  // Takes the first eight of `count` sites. If there are fewer, the last one fills the rest.
  Packet(const Site* sites, int count) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int axis = 0; axis < 3; ++axis) {
        xyz[axis][lane] = sites[min(lane, count - 1)].xyz[axis];
      }
    }
  }

  double squared_distance(int lane, const Site& site) const {
    const double x = xyz[0][lane] - site.xyz[0];
    const double y = xyz[1][lane] - site.xyz[1];
    const double z = xyz[2][lane] - site.xyz[2];
    return x * x + y * y + z * z;
  }
};

// Rounds eight values to float32. Rounding never reverses an order, so it is safe to prune by them.
template <class ValueAt>
inline Floats rounded(ValueAt value_at) {
  float values[kLanes];
#pragma omp simd simdlen(kLanes)
  for (int lane = 0; lane < kLanes; ++lane) {
    values[lane] = float(value_at(lane));
  }
  return load(values);
}

class PointTree {
 public:
  // Of sites with one position, only that of the lowest row is kept.
  explicit PointTree(std::vector<Site> sites);

  int size() const { return int(sites_.size()); }
  // Sites that are near each other in this order are near each other in space.
  const Site* sites() const { return sites_.data(); }

  // Calls seeker.visit(begin, end) with the places of each leaf that is within seeker.reach() of
  // some lane, the nearer ones first. The reach is a squared distance, and may shrink meanwhile.
  template <class Seeker>
  void search(const Packet& packet, Seeker& seeker, int number = 0) const {
    const Node& node = nodes_[number];
    if (node.children == 0) {
      seeker.visit(node.begin, node.end);
      return;
    }
    const Floats gaps[2] = {squared_gaps(packet, nodes_[node.children]),
                            squared_gaps(packet, nodes_[node.children + 1])};
    const int nearer = count(bits(gaps[1] < gaps[0])) > count(bits(gaps[0] < gaps[1]));
    for (const int side : {nearer, 1 - nearer}) {
      if (bits(gaps[side] <= seeker.reach())) {
        search(packet, seeker, node.children + side);
      }
    }
  }

  // Replaces the match if a site is nearer to the position. It is for positions that lie far
  // apart, which would share few leaves in a packet.
  void improve(const double* position, Match& match, int number = 0) const;

 private:
  struct Node {
    double lowest[3], highest[3];
    int begin, end;  // The places of a leaf's sites.
    int children;    // The number of the first of two, or 0 in a leaf.

    double squared_gap(double x, double y, double z) const {
      const auto gap = [&](double along, int axis) {
        return along - min(max(along, lowest[axis]), highest[axis]);
      };
      return gap(x, 0) * gap(x, 0) + gap(y, 1) * gap(y, 1) + gap(z, 2) * gap(z, 2);
    }
  };

  static Floats squared_gaps(const Packet& packet, const Node& node) {
    return rounded([&](int lane) {
      return node.squared_gap(packet.xyz[0][lane], packet.xyz[1][lane], packet.xyz[2][lane]);
    });
  }

  void build(int number, Site* sites, Site* spare, int size, int& distinct);
  void keep_distinct(const Site* begin, const Site* end, int& distinct);

  std::vector<Site> sites_;
  std::vector<Node> nodes_;
};

}  // namespace pcsimp
