// The syntax of a tile's leaves. The encoder, the decoder and the search's price list all run it.
#pragma once
#include "codec/leaf_tree.hpp"

namespace pcsimp {

enum LeafDecision {
  kIsOccupied,
  kIsSplit,
  kIsGrid,
  kIsLikelyShape,
  kIsNextShape,
  kIsDenserPatch,
  kIsDensestPatch,
  kIsDenserGrid,
  kHeightDiffers,
  kSlopeDiffers,
  kLeafDecisions
};

// The model's layout: the situation's tables for each decision, and then those of the rest.
constexpr int kExtraContexts = 16;
constexpr int kDecisionWeights = Situation::kWeights + kExtraContexts;
constexpr int kFirstNumberWeight = kLeafDecisions * kDecisionWeights;
constexpr int kExactWeight = kFirstNumberWeight + 4 * kNumberWeights;
constexpr int kLeafWeights = kExactWeight + 1;
// The network has an output for each decision in each of its extra contexts.
constexpr int kNetworkOutputs = kLeafDecisions * kExtraContexts;

// A stream that gathers examples for fitting a model is told what the network was asked.
template <class Stream>
constexpr bool kRecords = false;

template <class Stream>
bool decide(Stream& stream, const Situation& situation, LeafDecision decision, bool bit,
            int extra = 0) {
  Contexts<Situation::kTables + 1> contexts;
  int start = decision * kDecisionWeights;
  for (int table = 0; table < Situation::kTables; start += Situation::kSizes[table++]) {
    contexts[table] = start + situation.contexts[table];
  }
  contexts.back() = start + extra;
  const int output = decision * kExtraContexts + extra;
  if constexpr (kRecords<Stream>) {
    stream.note(situation, output);
  }
  return stream.decide(bit, contexts, situation.model->opinion(situation.hidden, output));
}

// Says whether an occupied cube is split. The smallest never is, and those above any leaf always.
template <class Stream>
bool code_split(Stream& stream, const Situation& situation, bool is_split) {
  const int level = situation.level;
  return level > kHighestLeaf || (level > 0 && decide(stream, situation, kIsSplit, is_split));
}

template <class Stream>
int code_shape(Stream& stream, const Situation& situation, int shape) {
  const int likely = situation.likely_shape;
  const int next = (likely + 1) % 3;
  const int last = (likely + 2) % 3;
  const int others = situation.is_predicted[next] + 2 * situation.is_predicted[last] + 4 * likely;
  if (decide(stream, situation, kIsGrid, shape == kGrid)) {
    return kGrid;
  }
  if (decide(stream, situation, kIsLikelyShape, shape == likely, others)) {
    return likely;
  }
  return decide(stream, situation, kIsNextShape, shape == next, others) ? next : last;
}

template <class Stream>
int code_density(Stream& stream, const Situation& situation, int shape, int density) {
  const bool is_grid = shape == kGrid;
  const int nearby = situation.densities[shape];
  if (!decide(stream, situation, is_grid ? kIsDenserGrid : kIsDenserPatch, density > 0, nearby)) {
    return 0;
  }
  return 1 + decide(stream, situation, is_grid ? kIsDenserGrid : kIsDensestPatch, density > 1,
                    nearby + kExtraContexts / 2);
}

// Codes a patch's plane as its difference from the prediction, in steps. A plane that is off those
// steps, as one from an earlier file can be, is coded exactly.
template <class Stream>
Plane code_plane(Stream& stream, const Situation& situation, int shape, const Plane& given) {
  const Plane& predicted = situation.predicted[shape];
  const int is_predicted = situation.is_predicted[shape];
  const int32_t differences[3] = {given.height - predicted.height,
                                  given.slopes[0] - predicted.slopes[0],
                                  given.slopes[1] - predicted.slopes[1]};
  const int slope_step = situation.model->slope_steps[situation.level];
  const int steps[3] = {situation.model->height_steps[situation.level], slope_step, slope_step};
  const bool is_off =
      differences[0] % steps[0] || differences[1] % steps[1] || differences[2] % steps[2];
  const bool is_exact = stream.decide(is_off, Contexts<1>{kExactWeight});

  int32_t coded[3];
  for (int i = 0; i < 3; ++i) {
    const int step = is_exact ? 1 : steps[i];
    // Of a wall's two slopes, the one along z is mostly zero.
    const bool is_upright = i > 0 && (shape + i) % 3 == 2;
    const int earlier = (i > 0 && coded[0] != 0) + 2 * (i > 1 && coded[1] != 0);
    const int extra = is_predicted + 2 * (i ? is_upright : shape == 2) + 4 * earlier;
    coded[i] = 0;
    if (decide(stream, situation, i ? kSlopeDiffers : kHeightDiffers, differences[i] != 0, extra)) {
      const Contexts<1> of_size{kFirstNumberWeight + (2 * (i > 0) + is_predicted) * kNumberWeights};
      const uint64_t size = code_number(stream, std::abs(differences[i]) / step - 1, of_size) + 1;
      require_intact(size - 1 < 4 << (kHighestLeaf + kCellBits));
      coded[i] = (stream.toss(differences[i] < 0) ? -step : step) * int32_t(size);
    }
  }
  return {predicted.height + coded[0],
          {predicted.slopes[0] + coded[1], predicted.slopes[1] + coded[2]}};
}

// Walks the octree depth first. An encoder takes `leaves` in that order, and a decoder appends.
template <class Stream>
class LeafCoder {
 public:
  LeafCoder(Stream& stream, LeafTree& tree, std::vector<Leaf>& leaves, size_t first, size_t most)
      : stream_(stream), tree_(tree), leaves_(leaves), next_(first), most_(most) {}

  // Codes a cube and all within it. Returns its node, or 0 if it is empty.
  int32_t code_cube(Situation situation) {
    const Leaf given = next_ < leaves_.size() ? leaves_[next_] : Leaf{};
    bool is_occupied = next_ < leaves_.size();
    for (int axis = 0; axis < 3; ++axis) {
      is_occupied &= (given.corner[axis] ^ situation.corner[axis]) >> situation.level == 0;
    }
    if (!decide(stream_, situation, kIsOccupied, is_occupied)) {
      return 0;
    }
    if (!code_split(stream_, situation, given.level < situation.level)) {
      return code_leaf(situation, given);
    }
    const size_t first = next_;
    const int32_t node = tree_.begin_split(situation);
    for (int child = 0; child < 8; ++child) {
      const int32_t coded = code_cube(tree_.child(situation, child));
      tree_.nodes[node].children[child] = coded;
    }
    require_intact(next_ > first);
    tree_.end_split(node);
    return node;
  }

  size_t coded() const { return next_; }

 private:
  int32_t code_leaf(const Situation& situation, const Leaf& given) {
    Leaf leaf{
        situation.corner, situation.level, code_shape(stream_, situation, given.shape), 0, {}};
    leaf.density = code_density(stream_, situation, leaf.shape, given.density);
    if (leaf.shape != kGrid) {
      leaf.plane = code_plane(stream_, situation, leaf.shape, given.plane);
    }
    require_intact(leaf.is_in_range() && next_ < most_);
    if constexpr (Stream::kReads) {
      leaves_.push_back(leaf);
    }
    ++next_;
    return tree_.add_leaf(leaf);
  }

  Stream& stream_;
  LeafTree& tree_;
  std::vector<Leaf>& leaves_;
  size_t next_, most_;
};

}  // namespace pcsimp
