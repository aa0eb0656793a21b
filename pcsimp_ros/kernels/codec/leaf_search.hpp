// Chooses the leaves that describe weighted samples for the least error plus a price for each bit.
// Lengths are in cells. Only the encoder runs this, so it is no part of the format.
#pragma once
#include "codec/leaf_errors.hpp"

namespace pcsimp {

// The octree of a tile's samples. It is built once, and then searched at several prices.
class SampleTree {
 public:
  struct Node {
    Span span;
    float weight;
    Float4 centroid;
    int32_t children[8];
  };

  // Each sample has x, y, z, a weight, a spread and a spacing: see `Samples`.
  SampleTree(const float* samples, int count, int root_level);

  std::vector<Leaf> search(const SearchRules& rules, const LeafModel& model) const;

  Samples samples;
  std::vector<Node> nodes;  // the first stands for none, and the second is the root

 private:
  int32_t add_node(const std::vector<uint64_t>& keys, Span span, int level);

  int root_level_;
};

}  // namespace pcsimp
