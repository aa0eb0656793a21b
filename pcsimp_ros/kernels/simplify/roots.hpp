// The cells of the octree that the default method's true cuts begin from.
#pragma once
#include "simplify/cloud.hpp"

namespace pcsimp {

// A run is some consecutive points that count as one member of a group.
struct Root {
  Span points;
  int longest_run;
};

struct RootRules {
  // A cell is taken to need a group for each `voxel` squared of its cross-section, or more if its
  // size times its width is over `usual_gain`.
  float voxel;
  float usual_gain;
  float most_groups;  // in a root
  float members;      // that runs should leave to each group
};

// Returns the largest cells that should need no more than the most groups, in order.
std::vector<Root> find_roots(const Cloud& cloud, const RootRules& rules);

}  // namespace pcsimp
