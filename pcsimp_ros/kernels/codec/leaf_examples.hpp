// Lists the decisions that code some leaves, for tools/fit_leaf_model.py to learn from.
#pragma once
#include "codec/leaf_coder.hpp"

namespace pcsimp {

struct Examples {
  static constexpr bool kReads = false;
  static constexpr int kNone = -1;

  // The places that a decision does not use hold kNone.
  struct Example {
    int32_t bit, output;
    Contexts<Situation::kTables + 1> contexts;
    std::array<int32_t, Features::kMost> features;

    Example() : bit(0), output(kNone) {
      contexts.fill(kNone);
      features.fill(kNone);
    }
  };

  void note(const Situation& situation, int output) {
    next.output = output;
    std::copy_n(situation.features.numbers, situation.features.count, next.features.begin());
  }
  template <size_t N>
  bool decide(bool bit, const Contexts<N>& contexts, int64_t = 0) {
    next.bit = bit;
    std::copy(contexts.begin(), contexts.end(), next.contexts.begin());
    all.push_back(next);
    next = {};
    return bit;
  }
  uint64_t toss(uint64_t value, int count = 1) { return lowest_bits(value, count); }

  Example next;
  std::vector<Example> all;
};

template <>
inline constexpr bool kRecords<Examples> = true;

}  // namespace pcsimp
