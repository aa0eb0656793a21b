// What a coder of leaves knows before it starts. Each version of the format has its own.
#pragma once
#include "codec/leaves.hpp"

namespace pcsimp {

// The network has one hidden layer, which is the sum of a row of weights for each feature.
constexpr int kHiddenUnits = 32;
using Hidden = std::array<int16_t, kHiddenUnits>;
// A hidden unit is in 64ths, and so is a weight that leads from it to a logit.
constexpr int kNetworkBits = 6;

using LevelSteps = std::array<int, kHighestLeaf + 1>;

// The members' meanings are with the Python class of the same name.
struct LeafModel {
  std::vector<int32_t> weights;
  int rate;
  LevelSteps height_steps, slope_steps;
  std::vector<Hidden> inputs, outputs;  // A model without a network has none of either.

  Model start() const { return Model(weights, rate); }

  // Returns what the network adds to the sum of a decision's weights.
  int64_t opinion(const Hidden& hidden, int output) const {
    if (outputs.empty()) {
      return 0;
    }
    int32_t sum = 0;
    for (int unit = 0; unit < kHiddenUnits; ++unit) {
      sum += hidden[unit] * outputs[output][unit];
    }
    return int64_t(sum) * (1 << (2 * kWeightBits - 2 * kNetworkBits));
  }
};

}  // namespace pcsimp
