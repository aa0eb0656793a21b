// The points around a box, among which its probes look for their neighbours.
#pragma once
#include "simplify/cloud.hpp"

namespace pcsimp {

// Calls visit(leaf) for each leaf within a distance of the box, in the cloud's order.
template <class Visit>
void for_leaves_near(const Boxes& boxes, const Box& box, float squared_distance,
                     std::vector<int>& pending, Visit visit) {
  const auto is_near = [&](const Box& other) {
    return norm2(max(max(other.lo - box.hi, box.lo - other.hi), Float4{})) <= squared_distance;
  };
  pending.assign(1, 0);
  while (!pending.empty()) {
    const Box* other = &boxes[pending.back()];
    pending.pop_back();
    for (; is_near(*other); ++other) {
      if (!other->right) {
        visit(*other);
        break;
      }
      pending.push_back(other->right);
    }
  }
}

// The squared distances of a box from eight others, which are given by their corners.
inline Floats squared_gaps(const Box& box, const Vectors& lo, const Vectors& hi) {
  const auto gap = [&](Floats low, Floats high, int axis) {
    return max(max(splat(box.lo[axis]) - high, low - splat(box.hi[axis])), splat(0.f));
  };
  return Vectors{gap(lo.x, hi.x, 0), gap(lo.y, hi.y, 1), gap(lo.z, hi.z, 2)}.norm2();
}

// They keep the cloud's order, and are followed by a vector of points at infinity.
struct Candidates {
  Points points;
  Buffer<int32_t> places;
  int size = 0;

  // Takes the points of these runs of the cloud that are within a distance of the box.
  void gather(const Cloud& cloud, const std::vector<Span>& runs, const Box box,
              float squared_distance) {
    int total = 0;
    for (const Span& run : runs) {
      total += run.size();
    }
    if (total >= room_) {
      room_ = 2 * total;
      points.reserve(room_);
      places.reserve(room_);
    }
    const Coordinates from = cloud.points.view();
    const Coordinates to = points.view();
    int32_t* const places_to = places.data();
    int taken = 0;
    for (const Span run : runs) {
      for (int i = run.begin; i < run.end; i += kLanes) {
        const Vectors p = from.eight(i);
        const Ints is_near = squared_gaps(box, p, p) <= splat(squared_distance);
        const unsigned near = bits(is_near & first(run.end - i));
        to.set(taken, p, near);
        pack(places_to + taken, lane_numbers() + splat(i), near);
        taken += count(near);
      }
    }
    to.set(taken, Vectors{splat(kInfinity), splat(0.f), splat(0.f)});
    size = taken;
  }

 private:
  int room_ = 0;
};

}  // namespace pcsimp
