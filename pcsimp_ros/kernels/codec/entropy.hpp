// Binary arithmetic coding, with probabilities from a logistic model that learns as it goes.
// All of it is integer arithmetic, and part of the file format: see docs/format.md.
//
// The encoder and the decoder have the same `code` method, so each syntax is written once, as a
// template. The decoder ignores the value that it is given, and returns the one that it reads.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pcsimp {

constexpr int kProbabilityBits = 16;
constexpr int kCertain = 1 << kProbabilityBits;
constexpr int kEven = kCertain / 2;
// A logit is in 256ths of a natural unit, and a weight is 256 times finer still.
constexpr int kLargestLogit = 2047;
constexpr int kWeightBits = 8;

inline void require_intact(bool holds) {
  if (!holds) {
    throw std::invalid_argument("a tile is damaged");
  }
}

// The logistic function, for the logits from -kLargestLogit to kLargestLogit.
inline constexpr auto kLogistic = [] {
  std::array<uint16_t, 2 * kLargestLogit + 1> table{};
  constexpr uint64_t kOne = uint64_t(1) << 32;
  uint64_t odds_against = kOne;
  for (int logit = 0; logit <= kLargestLogit; ++logit) {
    const uint64_t probability = kCertain * kOne / (kOne + odds_against);
    table[kLargestLogit + logit] = uint16_t(probability);
    table[kLargestLogit - logit] = uint16_t(kCertain - probability);
    odds_against -= odds_against >> 8;
  }
  return table;
}();

// The weights that bear on one decision, by their places in the model.
template <size_t N>
using Contexts = std::array<int, N>;

// The logit of a decision is the sum of one weight for each of its contexts.
class Model {
 public:
  // Each weight moves by `rate` 1024ths of the error.
  Model(std::vector<int32_t> start, int rate) : weights(std::move(start)), rate_(rate) {}

  template <size_t N>
  int probability(const Contexts<N>& contexts) const {
    int64_t sum = 0;
    for (const int context : contexts) {
      sum += weights[context];
    }
    const int64_t logit = std::clamp<int64_t>(sum >> kWeightBits, -kLargestLogit, kLargestLogit);
    return kLogistic[kLargestLogit + logit];
  }

  template <size_t N>
  void learn(const Contexts<N>& contexts, int probability, bool bit) {
    const int change = ((bit * kCertain - probability) * rate_ + 512) >> 10;
    for (const int context : contexts) {
      weights[context] += change;
    }
  }

  std::vector<int32_t> weights;

 private:
  int rate_;
};

// The interval that both ends narrow in step. A one takes its lower part.
class Interval {
 protected:
  uint32_t middle(int probability) const {
    return low_ + uint32_t(uint64_t(high_ - low_) * uint32_t(probability) >> kProbabilityBits);
  }
  void narrow(uint32_t middle, bool bit) {
    const uint32_t mask = -uint32_t(bit);  // The bit cannot be foreseen, so a branch is slow.
    high_ = (middle & mask) | (high_ & ~mask);
    low_ = (low_ & mask) | ((middle + 1) & ~mask);
  }
  bool has_settled_byte() const { return (low_ ^ high_) >> 24 == 0; }
  void drop_byte() {
    low_ <<= 8;
    high_ = high_ << 8 | 0xff;
  }

  uint32_t low_ = 0;
  uint32_t high_ = UINT32_MAX;
};

class Encoder : Interval {
 public:
  static constexpr bool kReads = false;

  bool code(bool bit, int probability) {
    narrow(middle(probability), bit);
    for (; has_settled_byte(); drop_byte()) {
      bytes_.push_back(char(low_ >> 24));
    }
    return bit;
  }

  // The decoder reads zeros past the end, so one more byte is enough to lie within the interval.
  std::string finish() {
    bytes_.push_back(char(high_ >> 24));
    return std::move(bytes_);
  }

 private:
  std::string bytes_;
};

class Decoder : Interval {
 public:
  static constexpr bool kReads = true;

  explicit Decoder(std::string_view bytes) : bytes_(bytes) {
    for (size_t i = 0; i < sizeof value_; ++i) {
      read_byte();
    }
  }

  bool code(bool, int probability) {
    const uint32_t boundary = middle(probability);
    const bool bit = value_ <= boundary;
    narrow(boundary, bit);
    for (; has_settled_byte(); drop_byte()) {
      read_byte();
    }
    return bit;
  }

 private:
  void read_byte() {
    require_intact(next_ + 1 < bytes_.size() + sizeof value_);
    value_ = value_ << 8 | (next_ < bytes_.size() ? uint8_t(bytes_[next_]) : 0);
    ++next_;
  }

  std::string_view bytes_;
  size_t next_ = 0;
  uint32_t value_ = 0;
};

// Stands in for an encoder where only the walk, or the model's learning, is wanted.
struct Silent {
  static constexpr bool kReads = false;
  bool code(bool bit, int) { return bit; }
};

// Codes decisions with a model, which learns from each of them.
template <class Coder>
struct Adaptive {
  static constexpr bool kReads = Coder::kReads;
  Coder& coder;
  Model& model;

  template <size_t N>
  bool decide(bool bit, const Contexts<N>& contexts) {
    const int probability = model.probability(contexts);
    bit = coder.code(bit, probability);
    model.learn(contexts, probability, bit);
    return bit;
  }
  bool toss(bool bit) { return coder.code(bit, kEven); }
};

inline int bit_width(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// Arithmetic on values wraps around, so that every 64-bit pattern can be coded.
inline int64_t minus(int64_t a, int64_t b) { return int64_t(uint64_t(a) - uint64_t(b)); }
inline uint64_t size_of(int64_t value) { return value < 0 ? -uint64_t(value) : uint64_t(value); }

// A number takes this many weights in each of its contexts.
constexpr int kWidestModelled = 20;
constexpr int kNumberWeights = 2 * kWidestModelled;

// Codes a number as its width in bits, counted up, and then its bits after the leading one.
template <class Stream, size_t N>
uint64_t code_number(Stream& stream, uint64_t value, const Contexts<N>& contexts) {
  const auto shifted = [&](int first, int width) {
    Contexts<N> places = contexts;
    for (int& place : places) {
      place += first + std::min(width, kWidestModelled - 1);
    }
    return places;
  };
  const int given_width = bit_width(value);
  int width = 0;
  while (width < 64 && stream.decide(width < given_width, shifted(0, width))) {
    ++width;
  }
  uint64_t number = width > 0;
  for (int place = width - 2; place >= 0; --place) {
    const bool bit = value >> place & 1;
    const bool is_first = place == width - 2;
    number = 2 * number +
             (is_first ? stream.decide(bit, shifted(kWidestModelled, width)) : stream.toss(bit));
  }
  return number;
}

}  // namespace pcsimp
