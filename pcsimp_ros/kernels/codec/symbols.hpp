// Codes symbols of sixteen kinds with rANS, at frequencies that are learnt as they come.
// One symbol takes the place of several binary decisions, and needs no branch that cannot be
// foreseen. All of it is part of the file format: see docs/format.md.
#pragma once
#include <cstring>

#include "codec/entropy.hpp"

namespace pcsimp {

constexpr int kSymbols = 16;
constexpr int kShareBits = 15;
constexpr int kWordBits = 32;
// Between symbols, the state is at least this and has at most one word more.
constexpr uint64_t kLowestState = uint64_t(1) << (kWordBits - 1);

// How often each symbol has come in one context, as its share of the 2^15 slots.
class Frequencies {
 public:
  Frequencies() {
    for (int symbol = 0; symbol <= kSymbols; ++symbol) {
      starts_[symbol] = uint16_t((symbol << kShareBits) / kSymbols);
    }
  }

  uint32_t start(int symbol) const { return starts_[symbol]; }
  uint32_t share(int symbol) const { return uint32_t(starts_[symbol + 1] - starts_[symbol]); }

  int symbol_at(uint32_t slot) const {
    int16_t passed = 0;
#pragma omp simd reduction(+ : passed)
    for (int symbol = 0; symbol < kSymbols; ++symbol) {
      passed = int16_t(passed + (int16_t(starts_[symbol]) <= int16_t(slot)));
    }
    return passed - 1;
  }

  // Each start moves part of the way to where it would be if every other symbol had one slot. That
  // part shrinks as more symbols are seen.
  void learn(int seen) {
    count_ = uint16_t(count_ + (count_ < kMostCounted));
    const int slowness = bit_width(count_ + 1u) - 1;
    const int16_t* const targets = kTargets[seen].data();
#pragma omp simd
    for (int symbol = 0; symbol < kSymbols; ++symbol) {
      const int16_t gap = int16_t(targets[symbol] - starts_[symbol]);
      starts_[symbol] = uint16_t(starts_[symbol] + (gap >> slowness));
    }
  }

 private:
  static constexpr int kMostCounted = 127;
  static constexpr auto kTargets = [] {
    std::array<std::array<int16_t, kSymbols>, kSymbols> table{};
    for (int seen = 0; seen < kSymbols; ++seen) {
      for (int symbol = 0; symbol < kSymbols; ++symbol) {
        table[seen][symbol] = int16_t(symbol + (symbol > seen ? (1 << kShareBits) - kSymbols : 0));
      }
    }
    return table;
  }();

  uint16_t starts_[kSymbols + 1];
  uint16_t count_ = 2;
};

// rANS gives symbols back in reverse, so they are gathered first and then coded from the last.
class SymbolEncoder {
 public:
  static constexpr bool kReads = false;

  explicit SymbolEncoder(size_t expected) { steps_.reserve(expected); }

  int code(int symbol, Frequencies& frequencies) {
    steps_.push_back({uint16_t(frequencies.start(symbol)), uint16_t(frequencies.share(symbol))});
    frequencies.learn(symbol);
    return symbol;
  }
  uint64_t code_plain(uint64_t value, int count) { return plain_.write(value, count); }

  std::string finish() {
    // A step gives out at most one word, and the state itself takes two.
    std::vector<uint32_t> words(steps_.size() + 2);
    uint32_t* first = words.data() + words.size();
    uint64_t state = kLowestState;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      const bool is_full = state >= (kLowestState >> kShareBits << kWordBits) * step->share;
      first[-1] = uint32_t(state);
      first -= is_full;
      state >>= is_full * kWordBits;
      state = (state / step->share << kShareBits) + state % step->share + step->start;
    }
    *--first = uint32_t(state);
    *--first = uint32_t(state >> kWordBits);
    const std::string coded(reinterpret_cast<const char*>(first),
                            reinterpret_cast<const char*>(words.data() + words.size()));
    return coded + plain_.finish();
  }

 private:
  struct Step {
    uint16_t start, share;
  };
  std::vector<Step> steps_;
  PlainWriter plain_;
};

class SymbolDecoder {
 public:
  static constexpr bool kReads = true;

  explicit SymbolDecoder(std::string_view bytes) : bytes_(bytes), plain_(bytes) {
    read_word();
    read_word();
  }

  int code(int, Frequencies& frequencies) {
    const uint32_t slot = uint32_t(lowest_bits(state_, kShareBits));
    const int symbol = frequencies.symbol_at(slot);
    state_ = frequencies.share(symbol) * (state_ >> kShareBits) + slot - frequencies.start(symbol);
    if (state_ < kLowestState) {
      read_word();
    }
    frequencies.learn(symbol);
    return symbol;
  }
  uint64_t code_plain(uint64_t, int count) { return plain_.read(count); }

 private:
  void read_word() {
    uint32_t word;
    require_intact(bytes_.size() >= sizeof word);
    std::memcpy(&word, bytes_.data(), sizeof word);
    bytes_.remove_prefix(sizeof word);
    state_ = state_ << kWordBits | word;
  }

  std::string_view bytes_;
  PlainReader plain_;
  uint64_t state_ = 0;
};

// Codes a number as the symbol of its range, and its place in that range as plain bits. Its lowest
// `shift` bits are plain in any case. The last symbol stands for any larger number.
template <class Coder>
inline uint64_t code_in_ranges(Coder& coder, uint64_t value, int shift, Frequencies& frequencies) {
  constexpr int kEscape = kSymbols - 1;
  constexpr int kBeyond = 1024;
  static constexpr uint8_t kRangeBits[kEscape] = {0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 5, 6, 7, 8, 9};
  struct Ranges {
    uint16_t starts[kEscape];
    uint8_t symbols[kBeyond + 1];
  };
  static constexpr Ranges kRanges = [] {
    Ranges ranges{};
    int number = 0;
    for (uint8_t symbol = 0; symbol < kEscape; ++symbol) {
      ranges.starts[symbol] = uint16_t(number);
      for (int i = 0; i < 1 << kRangeBits[symbol]; ++i) {
        ranges.symbols[number++] = symbol;
      }
    }
    ranges.symbols[kBeyond] = kEscape;
    return ranges;
  }();

  const int given = kRanges.symbols[std::min<uint64_t>(value >> shift, kBeyond)];
  const int symbol = coder.code(given, frequencies);
  if (symbol == kEscape) {
    constexpr int kWidthBits = 6;
    const int width = 1 + int(coder.code_plain(uint64_t(bit_width(value) - 1), kWidthBits));
    const int lower = std::min(width, kMostPlainBits);
    const uint64_t upper = coder.code_plain(value >> lower, width - lower);
    return upper << lower | coder.code_plain(value, lower);
  }
  const uint64_t start = uint64_t(kRanges.starts[symbol]) << shift;
  return start + coder.code_plain(value - start, kRangeBits[symbol] + shift);
}

}  // namespace pcsimp
