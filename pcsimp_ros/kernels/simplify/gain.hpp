// What splitting a group is worth.
#pragma once
#include "simplify/bisection.hpp"

namespace pcsimp {

constexpr float kHighestGain = 1e37f;
// A group with a gap gains at least this.
constexpr float kAboveAnyGain = 1e15f;

// A split gains the fall in the members' weighted distance from their centre, and these terms.
// Lengths are in the cloud's units.
struct Gain {
  float width;      // for each unit of that distance, which later splits will lessen too
  float breadth;    // for each unit of their distance from the group's axis
  float thickness;  // for each unit of their distance from the group's plane
  float tail;       // for each unit by which a member lies past `tail_start`
  float tail_start;
  float gap;  // a group with a member farther than this from its central point goes first
};

// `central` is the point of each group that is nearest its centre.
inline Floats gains_of(const Bundle& bundle, const Moments& moments, const Shapes& shapes,
                       const Vectors& central, const Gain& rules) {
  const Floats tail_start = splat(rules.tail_start);
  Floats past{};
  Floats farthest{};
  for (const auto& [point, weight] : bundle) {
    const Floats distance = sqrt((point - central).norm2());
    past = past + weight * max(distance - tail_start, splat(0.f));
    farthest = max(farthest, distance);
  }

  // The terms of the group's shape are shares of its members' summed distance from the centre.
  const Floats summed_distance = moments.weight * sqrt(shapes.scatter / moments.weight);
  const Floats fall = splat(1.f) - sqrt(splat(1.f) - shapes.removed);
  const Floats share = fall + splat(rules.width) + splat(rules.breadth) * sqrt(shapes.breadth) +
                       splat(rules.thickness) * sqrt(shapes.thickness);
  const Ints has_shape = shapes.scatter > splat(Shapes::kLeastScatter);
  const Floats usual =
      keep(has_shape, summed_distance * share) + splat(rules.tail) * bundle.total(past);

  const Floats gaps = bundle.largest(farthest) / splat(rules.gap);
  const Floats gains = select(gaps > splat(1.f), splat(kAboveAnyGain) * gaps, usual);
  return keep(gains > splat(0.f), min(gains, splat(kHighestGain)));
}

}  // namespace pcsimp
