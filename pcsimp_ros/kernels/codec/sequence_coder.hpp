// Codes points one after another, each from the ones before it. That is the better way for a
// sensor's sweep, in which a point follows its neighbour along a ring.
#pragma once
#include "codec/step_filter.hpp"
#include "codec/symbols.hpp"

namespace pcsimp {

// Codes one stream of numbers, as the errors of its filter.
class StreamCoder {
 public:
  // What the axes that are coded already tell of a point.
  struct Evidence {
    StepFilter::Hints hints{};
    uint64_t errors = 0;
  };

  // Returns the value, and adds to the evidence if this stream is an axis.
  template <class Coder>
  int64_t code(Coder& coder, int64_t value, int number, Evidence& evidence) {
    const bool is_axis = number < 3;
    const int64_t step = filter_.predict(is_axis ? evidence.hints : StepFilter::Hints{});
    const int64_t predicted = minus(last_, -step);
    const int64_t given = minus(value, predicted);

    const int usual = size_class(usual_error_);
    const int lately = size_class(kUsualScale * last_size_) - usual;
    const int before = size_class(evidence.errors);
    const int change = std::clamp(lately / 2 + 1, 0, kChanges - 1);
    Frequencies& frequencies = tables_[(usual * kSizes + before) * kChanges + change];
    const int shift = std::max(usual - kWidestUnshifted, 0);
    const uint64_t size = code_in_ranges(coder, size_of(given), shift, frequencies);
    const int64_t error = int64_t(coder.code_plain(given < 0, size > 0) ? -size : size);
    value = minus(predicted, minus(0, error));

    const int64_t hint = filter_.learn(minus(value, last_), error);
    if (number < StepFilter::kHints) {
      evidence.hints[number] = hint;
    }
    last_size_ = std::min(size, kLargestCounted);
    evidence.errors += is_axis ? last_size_ : 0;
    // A jump to another object must not raise the usual error for long.
    usual_error_ += std::min(last_size_, usual_error_ + 2);
    usual_error_ -= (usual_error_ + kUsualScale) / (kUsualScale + 1);
    last_ = value;
    return value;
  }

 private:
  static constexpr int kSizes = 24;
  static constexpr int kChanges = 3;
  static constexpr int kWidestUnshifted = 5;
  static constexpr uint64_t kUsualScale = 4;
  static constexpr uint64_t kLargestCounted = uint64_t(1) << kSizes;

  static int size_class(uint64_t size) { return std::min(bit_width(size), kSizes - 1); }

  std::vector<Frequencies> tables_{kSizes * kSizes * kChanges};
  StepFilter filter_;
  int64_t last_ = 0;
  uint64_t last_size_ = 0;
  uint64_t usual_error_ = 0;  // a running mean, times kUsualScale
};

// `values` has a row of `count` numbers for each stream, the three axes first. A decoder fills it.
template <class Coder>
void code_sequence(Coder& coder, int64_t* values, int streams, size_t count) {
  // A sensor that reports two returns gives the same place twice where it had only one.
  constexpr unsigned kHistories = 8;
  std::array<Frequencies, kHistories> of_repeats;
  unsigned history = 0;
  std::vector<StreamCoder> coders(streams);
  for (size_t point = 0; point < count; ++point) {
    int64_t* const own = values + point;
    const auto is_same = [&](int axis) { return own[axis * count] == own[axis * count - 1]; };
    const bool is_repeat =
        point && coder.code(is_same(0) & is_same(1) & is_same(2), of_repeats[history]);
    history = (2 * history + is_repeat) % kHistories;
    StreamCoder::Evidence evidence;
    // Other points have at least this much, so that a repeat's fields have tables of their own.
    evidence.errors = !is_repeat;
    for (int number = 0; number < streams; ++number) {
      int64_t* const value = own + number * count;
      const bool is_known = is_repeat && number < 3;
      *value = is_known ? value[-1] : coders[number].code(coder, *value, number, evidence);
    }
  }
}

}  // namespace pcsimp
