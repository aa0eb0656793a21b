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

  // `bias` counts as one more weight, which does not learn.
  template <size_t N>
  int probability(const Contexts<N>& contexts, int64_t bias) const {
    int64_t sum = bias;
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

// In a tile of version 2, the bits that no model foresees bypass the arithmetic code. They are
// stored as they are, from the tile's last byte backwards.
enum class Version { kFirst = 1, kSecond };
constexpr int kMostPlainBits = 32;

inline uint64_t lowest_bits(uint64_t value, int count) {
  return value & ((uint64_t(1) << count) - 1);
}

class PlainWriter {
 public:
  uint64_t write(uint64_t value, int count) {
    value = lowest_bits(value, count);
    pending_ |= value << pending_count_;
    pending_count_ += count;
    if (pending_count_ >= kMostPlainBits) {
      flush(kMostPlainBits);
    }
    return value;
  }

  std::string finish() {
    flush(pending_count_);
    return {bytes_.rbegin(), bytes_.rend()};
  }

 private:
  void flush(int count) {
    for (int done = 0; done < count; done += 8) {
      bytes_.push_back(char(pending_ >> done));
    }
    pending_ >>= count;
    pending_count_ -= count;
  }

  std::string bytes_;
  uint64_t pending_ = 0;
  int pending_count_ = 0;
};

class PlainReader {
 public:
  explicit PlainReader(std::string_view bytes) : bytes_(bytes) {}

  uint64_t read(int count) {
    if (pending_count_ < count) {
      for (; pending_count_ <= 64 - 8 && !bytes_.empty(); pending_count_ += 8) {
        pending_ |= uint64_t(uint8_t(bytes_.back())) << pending_count_;
        bytes_.remove_suffix(1);
      }
      require_intact(pending_count_ >= count);
    }
    const uint64_t value = lowest_bits(pending_, count);
    pending_ >>= count;
    pending_count_ -= count;
    return value;
  }

 private:
  std::string_view bytes_;
  uint64_t pending_ = 0;
  int pending_count_ = 0;
};

class Encoder : Interval {
 public:
  static constexpr bool kReads = false;

  explicit Encoder(Version given) : version(given) {}

  bool code(bool bit, int probability) {
    narrow(middle(probability), bit);
    for (; has_settled_byte(); drop_byte()) {
      bytes_.push_back(char(low_ >> 24));
    }
    return bit;
  }

  uint64_t code_plain(uint64_t value, int count) { return plain_.write(value, count); }

  std::string finish() {
    const std::string plain = plain_.finish();
    // The decoder reads zeros past the end, so one more byte is enough to lie within the interval.
    // Where plain bits follow, those zeros must be written.
    bytes_.push_back(char(high_ >> 24));
    bytes_.append(plain.empty() ? 0 : sizeof high_ - 1, '\0');
    return bytes_ + plain;
  }

  const Version version;

 private:
  std::string bytes_;
  PlainWriter plain_;
};

class Decoder : Interval {
 public:
  static constexpr bool kReads = true;

  Decoder(std::string_view bytes, Version given) : version(given), bytes_(bytes), plain_(bytes) {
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

  uint64_t code_plain(uint64_t, int count) { return plain_.read(count); }

  const Version version;

 private:
  void read_byte() {
    require_intact(next_ + 1 < bytes_.size() + sizeof value_);
    value_ = value_ << 8 | (next_ < bytes_.size() ? uint8_t(bytes_[next_]) : 0);
    ++next_;
  }

  std::string_view bytes_;
  size_t next_ = 0;
  uint32_t value_ = 0;
  PlainReader plain_;
};

// Stands in for an encoder where only the walk, or the model's learning, is wanted.
struct Silent {
  static constexpr bool kReads = false;
  Version version = Version::kFirst;

  bool code(bool bit, int) { return bit; }
  uint64_t code_plain(uint64_t value, int count) { return lowest_bits(value, count); }
};

// Codes decisions with a model, which learns from each of them.
template <class Coder>
struct Adaptive {
  static constexpr bool kReads = Coder::kReads;
  Coder& coder;
  Model& model;

  template <size_t N>
  bool decide(bool bit, const Contexts<N>& contexts, int64_t bias = 0) {
    const int probability = model.probability(contexts, bias);
    bit = coder.code(bit, probability);
    model.learn(contexts, probability, bit);
    return bit;
  }

  // Codes the value's lowest bits, which are as likely to be ones as zeros.
  uint64_t toss(uint64_t value, int count = 1) {
    uint64_t coded = 0;
    const bool is_plain = coder.version != Version::kFirst;
    while (count > 0) {
      const int part = is_plain ? std::min(count, kMostPlainBits) : 1;
      count -= part;
      const uint64_t next = value >> count;
      coded =
          coded << part | (is_plain ? coder.code_plain(next, part) : coder.code(next & 1, kEven));
    }
    return coded;
  }
};

inline int bit_width(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// Arithmetic on values wraps around, so that every 64-bit pattern can be coded.
inline int64_t minus(int64_t a, int64_t b) { return int64_t(uint64_t(a) - uint64_t(b)); }
inline uint64_t size_of(int64_t value) { return value < 0 ? -uint64_t(value) : uint64_t(value); }

// A number takes this many weights in each of its contexts.
constexpr int kWidestModelled = 20;
constexpr int kNumberWeights = 2 * kWidestModelled;

// The width from which a number is counted, and the place of that width among the weights.
struct Guess {
  int width = 0;
  int place = 0;

  // Version 1 always counts up from zero.
  static Guess of(int width, Version version) {
    return version == Version::kFirst ? Guess{} : Guess{width, kWidestModelled / 2};
  }
};

// Codes a number as its width in bits, counted from the guess, and then its bits after the leading
// one.
template <class Stream, size_t N>
inline uint64_t code_number(Stream& stream, uint64_t value, const Contexts<N>& contexts,
                            Guess guess = {}) {
  const auto shifted = [&](int first, int width) {
    const int shift = first + std::clamp(width - guess.width + guess.place, 0, kWidestModelled - 1);
    Contexts<N> places = contexts;
    for (int& place : places) {
      place += shift;
    }
    return places;
  };
  const int given_width = bit_width(value);
  const auto is_wider = [&](int than) {
    return stream.decide(than < given_width, shifted(0, than));
  };
  int width = guess.width;
  while (width > 0 && !is_wider(width - 1)) {
    --width;
  }
  if (width == guess.width) {
    while (width < 64 && is_wider(width)) {
      ++width;
    }
  }
  if (width < 2) {
    return uint64_t(width);
  }
  const int rest = width - 2;
  const uint64_t top = 2 + stream.decide(value >> rest & 1, shifted(kWidestModelled, width));
  return top << rest | stream.toss(value, rest);
}

}  // namespace pcsimp
