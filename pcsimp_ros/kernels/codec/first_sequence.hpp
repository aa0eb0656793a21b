// Reads a sequence of version 1, in which each number is a series of binary decisions.
#pragma once
#include "codec/step_filter.hpp"

namespace pcsimp {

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

// `values` has a row of `count` numbers for each stream, the three axes first.
inline void read_first_sequence(Decoder& coder, int64_t* values, int streams, size_t count) {
  constexpr int kSizes = SequenceState::kSizes;
  const auto size_class = [](uint64_t size) { return std::min(bit_width(size), kSizes - 1); };
  std::vector<SequenceState> states(streams);
  for (size_t point = 0; point < count; ++point) {
    StepFilter::Hints hints{};
    uint64_t errors_before = 0;
    uint64_t hints_before = 0;
    for (int number = 0; number < streams; ++number) {
      SequenceState& state = states[number];
      Adaptive<Decoder> stream{coder, state.model};
      int64_t& value = values[number * count + point];
      const int64_t step = state.filter.predict(number < 3 ? hints : StepFilter::Hints{});
      const int64_t predicted = minus(state.last, -step);
      const int usual = size_class(state.usual_error);
      const Contexts<2> contexts{
          (usual * kSizes + size_class(errors_before)) * kNumberWeights,
          SequenceState::kByOthers +
              (size_class(size_of(state.last_error)) * kSizes + size_class(hints_before)) *
                  kNumberWeights};
      const uint64_t size = code_number(stream, 0, contexts);
      const int lean = (state.last_error > 0) + (state.last_error >= 0);
      const Contexts<1> of_sign{SequenceState::kSigns + lean * kSizes + size_class(size)};
      const int64_t error = int64_t(size && stream.decide(false, of_sign) ? -size : size);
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
