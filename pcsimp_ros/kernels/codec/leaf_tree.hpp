// The octree of a tile's leaves as far as it has been coded, and what it predicts of the next cube.
#pragma once
#include "codec/leaf_model.hpp"

namespace pcsimp {

// The nodes in a block of 3 x 3 x 3 cubes, with x changing fastest. 0 stands for no node.
using Around = std::array<int32_t, 27>;
constexpr int kItself = 13;
constexpr int kStrides[3] = {1, 3, 9};

// For each child and each place around it: the place around its parent, and the child there.
struct Step {
  uint8_t place, child;
};
inline constexpr auto kSteps = [] {
  std::array<std::array<Step, 27>, 8> steps{};
  for (int child = 0; child < 8; ++child) {
    for (int place = 0; place < 27; ++place) {
      for (int axis = 0; axis < 3; ++axis) {
        const int along = (child >> axis & 1) + place / kStrides[axis] % 3 + 1;
        steps[child][place].place += along / 2 * kStrides[axis];
        steps[child][place].child += along % 2 << axis;
      }
    }
  }
  return steps;
}();

inline Cell child_corner(Cell corner, int child_level, int child) {
  for (int axis = 0; axis < 3; ++axis) {
    corner[axis] += (child >> axis & 1) << child_level;
  }
  return corner;
}

constexpr int kFullCover = 64;

// A split node stands for the mean of its children's patches along their commonest axis.
struct LeafNode {
  Leaf leaf;
  int32_t cover;  // the share of its cross-section that those patches span
  bool is_split;
  int32_t children[8];
};

struct Situation;

// The facts about a cube that the network weighs, each by its number.
struct Features {
  static constexpr int kAll = 2103;
  static constexpr int kMost = 48;

  // `height` is that of the neighbour's plane in the middle of the cube.
  void add_neighbour(int place, const LeafNode& node, int level, int height);
  void add_face(int axis, const LeafNode& node);
  void add_prediction(int shape, const Plane& plane, int support, int side);
  void add_own(const Situation& situation, int child);
  Hidden hidden(const LeafModel& model) const;

  void add(int feature) { numbers[count++] = int16_t(feature); }

  int count = 0;
  int16_t numbers[kMost];
};

// What is known of a cube before it is coded.
struct Situation {
  static constexpr int kTables = 5;
  static constexpr int kSizes[kTables] = {125, 96, 72, 96, 112};
  static constexpr int kWeights = kSizes[0] + kSizes[1] + kSizes[2] + kSizes[3] + kSizes[4];

  Cell corner;
  int level;
  Around around;
  Contexts<kTables> contexts;
  int likely_shape;
  Plane predicted[3];  // for a patch along each axis
  bool is_predicted[3];
  int densities[4];  // for each shape: 0, or one more than the density of the last leaf of it
                     // around
  const LeafModel* model;
  Features features;
  Hidden hidden;
};

class LeafTree {
 public:
  explicit LeafTree(const LeafModel& model) : nodes(1, LeafNode{}), model_(model) {}

  Situation root(int level) const;
  // `parent.around` must hold the split node itself.
  Situation child(const Situation& parent, int child) const;

  int32_t add_leaf(const Leaf& leaf);
  // Adds a split node, and enters it in its own situation.
  int32_t begin_split(Situation& situation);
  void end_split(int32_t node);

  std::vector<LeafNode> nodes;

 private:
  void predict(Situation& situation, int child, int siblings) const;

  const LeafModel& model_;
};

}  // namespace pcsimp
