// What the network is told of a cube's surroundings. The numbering is part of the file format.
#include "codec/leaf_tree.hpp"

namespace pcsimp {
namespace {

// A neighbour is split and has little surface, is split and has much, is a leaf of the cube's
// size, or is a larger one.
constexpr int kBuilds = 4;
// Its plane passes through the cube, passes near it, or misses it.
constexpr int kPassings = 3;
constexpr int kShapes = kGrid + 1;
constexpr int kFaceMasks = 16;
constexpr int kSupports = 4;
constexpr int kHeightClasses = 9;
constexpr int kSlopeClasses = 7;

constexpr int kOfNeighbours = Situation::kWeights;
constexpr int kOfFaces = kOfNeighbours + 27 * kShapes * kBuilds * kPassings;
constexpr int kOfDensities = kOfFaces + 3 * (kFaceMasks + kShapes * kDensities);
constexpr int kOfHeights = kOfDensities + kShapes * (kDensities + 1);
constexpr int kOfSlopes = kOfHeights + 3 * kSupports * kHeightClasses;
constexpr int kOfLevel = kOfSlopes + 3 * 2 * kSlopeClasses;
static_assert(kOfLevel + 8 * (kHighestLeaf + 2) == Features::kAll);

int slope_class(int slope) {
  const int steepness = (std::abs(slope) > 16) + (std::abs(slope) > 64) + (std::abs(slope) > 160);
  return kSlopeClasses / 2 + (slope < 0 ? -steepness : steepness);
}

}  // namespace

void Features::add_neighbour(int place, const LeafNode& node, int level, int height) {
  const int side = 1 << (std::min(level, kHighestLeaf) + kCellBits);
  const int build = node.is_split ? 2 * node.cover > kFullCover : 2 + (node.leaf.level > level);
  const int from_middle = std::abs(2 * height - side);
  const int passing = (from_middle > side) + (from_middle > 2 * side);
  add(kOfNeighbours + ((place * kShapes + node.leaf.shape) * kBuilds + build) * kPassings +
      passing);
}

// Of a split neighbour, this tells which of the four children that touch the cube are occupied.
void Features::add_face(int axis, const LeafNode& node) {
  int state = kFaceMasks + node.leaf.shape * kDensities + node.leaf.density;
  if (node.is_split) {
    state = 0;
    for (int child = 0; child < 8; ++child) {
      state = child >> axis & 1 ? 2 * state + (node.children[child] != 0) : state;
    }
  }
  add(kOfFaces + axis * (kFaceMasks + kShapes * kDensities) + state);
}

void Features::add_prediction(int shape, const Plane& plane, int support, int side) {
  const int height = std::clamp((4 * plane.height + 2 * side) / side, 0, kHeightClasses - 1);
  add(kOfHeights + (shape * kSupports + support) * kHeightClasses + height);
  for (int i = 0; i < 2; ++i) {
    add(kOfSlopes + (2 * shape + i) * kSlopeClasses + slope_class(plane.slopes[i]));
  }
}

void Features::add_own(const Situation& situation, int child) {
  int start = 0;
  for (int table = 0; table < Situation::kTables; start += Situation::kSizes[table++]) {
    add(start + situation.contexts[table]);
  }
  for (int shape = 0; shape < kShapes; ++shape) {
    add(kOfDensities + shape * (kDensities + 1) + situation.densities[shape]);
  }
  add(kOfLevel + 8 * std::min(situation.level, kHighestLeaf + 1) + child);
}

// The weights have eight bits, so their sum cannot overflow.
Hidden Features::hidden(const LeafModel& model) const {
  Hidden sum{};
  if (model.inputs.empty()) {
    return sum;
  }
  for (int i = 0; i < count; ++i) {
    const Hidden& row = model.inputs[numbers[i]];
    for (int unit = 0; unit < kHiddenUnits; ++unit) {
      sum[unit] = int16_t(sum[unit] + row[unit]);
    }
  }
  for (int16_t& unit : sum) {
    unit = std::max<int16_t>(unit, 0);
  }
  return sum;
}

}  // namespace pcsimp
