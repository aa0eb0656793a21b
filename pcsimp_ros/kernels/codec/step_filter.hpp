// Predicts each number of a sequence from those before it. It is part of the file format.
#pragma once
#include "codec/entropy.hpp"

namespace pcsimp {

// Predicts the next step of one stream of numbers, with a filter that learns as it goes.
class StepFilter {
 public:
  static constexpr int kHints = 2;
  using Hints = std::array<int64_t, kHints>;

  // `hints` are the errors that the streams before this one had at the same point.
  int64_t predict(const Hints& hints) {
    inputs_[0] = last_error_;
    std::copy(hints.begin(), hints.end(), inputs_.begin() + 1);
    int64_t sum = usual_step_ * (1 << (kWeightBits - kStepBits));
    for (int i = 0; i < kInputs; ++i) {
      sum += weights_[i] * inputs_[i];
    }
    return (sum + (1 << kWeightBits) / 2) >> kWeightBits;
  }

  // Takes the true step and the prediction's error, and returns a hint for the next streams.
  int64_t learn(int64_t step, int64_t error) {
    error = std::clamp(error, -kLargest, kLargest);
    int64_t energy = kLeastEnergy + error * error;
    for (const int64_t input : inputs_) {
      energy += input * input;
    }
    const int64_t pull = error * (int64_t(1) << (kWeightBits + kPullBits)) / energy;
    for (int i = 0; i < kInputs; ++i) {
      const int64_t change = pull * inputs_[i] >> (kPullBits + kSlowness);
      weights_[i] = std::clamp(weights_[i] + change, -kLargestWeight, kLargestWeight);
    }
    // A jump to another object must not disturb the usual step, nor the next prediction.
    const int64_t bound = 2 * (std::abs(usual_step_) >> kStepBits) + 3;
    const int64_t unusual = std::clamp(step, -kLargest, kLargest) * (1 << kStepBits) - usual_step_;
    usual_step_ += std::clamp(unusual, -(bound << kStepBits), bound << kStepBits) >> kSlowness;
    last_error_ = std::abs(error) <= 4 * bound ? error : 0;
    return unusual >> kStepBits;
  }

 private:
  static constexpr int kInputs = 1 + kHints;
  static constexpr int kWeightBits = 12;
  static constexpr int kStepBits = 8;
  static constexpr int kPullBits = 20;
  static constexpr int kSlowness = 3;
  static constexpr int64_t kLargest = 1 << 20;
  static constexpr int64_t kLargestWeight = 16 << kWeightBits;
  static constexpr int64_t kLeastEnergy = 16;

  std::array<int64_t, kInputs> inputs_{}, weights_{};
  int64_t usual_step_ = 0;
  int64_t last_error_ = 0;
};

}  // namespace pcsimp
