// Codes points in the order in which they came, each from the ones before it. That is the better
// way for a sensor's sweep, in which a point follows its neighbour along a ring.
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

// What is remembered of one stream of numbers.
struct SequenceState {
  static constexpr int kRate = 12;
  static constexpr int kSizes = 16;
  static constexpr int kByOthers = kSizes * kSizes * kNumberWeights;
  static constexpr int kSigns = 2 * kByOthers;

  Model model{std::vector<int32_t>(kSigns + 3 * kSizes), kRate};
  StepFilter filter;
  int64_t last = 0;
  int64_t last_error = 0;
  uint64_t usual_error = 0;  // four times a running mean
};

// `values` has a row of `count` numbers for each stream, the three axes first. A decoder fills it.
template <class Coder>
void code_sequence(Coder& coder, int64_t* values, int streams, size_t count) {
  constexpr int kSizes = SequenceState::kSizes;
  const auto size_class = [](uint64_t size) { return std::min(bit_width(size), kSizes - 1); };
  std::vector<SequenceState> states(streams);
  for (size_t point = 0; point < count; ++point) {
    StepFilter::Hints hints{};
    uint64_t errors_before = 0;
    uint64_t hints_before = 0;
    for (int number = 0; number < streams; ++number) {
      SequenceState& state = states[number];
      Adaptive<Coder> stream{coder, state.model};
      int64_t& value = values[number * count + point];
      const int64_t step = state.filter.predict(number < 3 ? hints : StepFilter::Hints{});
      const int64_t predicted = minus(state.last, -step);
      const int64_t given = minus(value, predicted);
      const int usual = size_class(state.usual_error);
      const Contexts<2> contexts{
          (usual * kSizes + size_class(errors_before)) * kNumberWeights,
          SequenceState::kByOthers +
              (size_class(size_of(state.last_error)) * kSizes + size_class(hints_before)) *
                  kNumberWeights};
      const uint64_t size = code_number(stream, size_of(given), contexts);
      const int lean = (state.last_error > 0) + (state.last_error >= 0);
      const Contexts<1> of_sign{SequenceState::kSigns + lean * kSizes + size_class(size)};
      const int64_t error = int64_t(size && stream.decide(given < 0, of_sign) ? -size : size);
      value = minus(predicted, minus(0, error));

      const int64_t hint = state.filter.learn(minus(value, state.last), error);
      const uint64_t capped = std::min<uint64_t>(size, 1 << kSizes);
      if (number < StepFilter::kHints) {
        hints[number] = hint;
        hints_before += size_of(hint);
      }
      errors_before += number < 3 ? capped : 0;
      state.usual_error += std::min(capped, state.usual_error + 2) - (state.usual_error + 3) / 4;
      state.last = value;
      state.last_error = error;
    }
  }
}

}  // namespace pcsimp
