// A set of occupied grid cells, for grids that nest inside each other.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "common/buffer.hpp"

namespace pcsimp {

// Cells are cubes of `side` at coarseness 0. Each whole step doubles them along x, y and z in turn,
// and a fraction of a step doubles that share of them, so every cell lies inside one cell of any
// coarser grid.
class CellSet {
 public:
  CellSet(double side, double coarseness, size_t capacity)
      : scale_(1 / side),
        step_(int(coarseness)),
        doubled_(uint32_t((coarseness - step_) * 4294967296.)),
        capacity_(capacity),
        length_(capacity + capacity / 2 + 1),
        slots_(length_) {
    std::fill_n(slots_.data(), length_, 0);
  }

  // Gives each point its cell's number, counted in the order in which cells were claimed. An empty
  // cell is claimed if `claim`, and is -1 otherwise. Stops when the set is full, and returns how
  // many points it has dealt with.
  size_t visit(const double* xyz, size_t n, bool claim, int32_t* numbers) {
    // A point's slots are fetched from memory while the points before it are dealt with.
    constexpr size_t kAhead = 32;
    uint64_t keys[kAhead];
    const auto fetch = [&](size_t i) {
      keys[i % kAhead] = key(xyz + 3 * i);
      const size_t slot = home(keys[i % kAhead]);
      __builtin_prefetch(&slots_[slot]);
      __builtin_prefetch(&slots_[slot + kUsualProbes]);
    };
    for (size_t i = 0; i < min(kAhead, n); ++i) {
      fetch(i);
    }
    for (size_t i = 0; i < n; ++i) {
      // The top of a key chooses the slot, and the slot holds the rest above the number plus one.
      const uint64_t tag = keys[i % kAhead] << kNumberBits;
      size_t slot = home(keys[i % kAhead]);
      if (i + kAhead < n) {
        fetch(i + kAhead);
      }
      while (slots_[slot] && (slots_[slot] ^ tag) >> kNumberBits) {
        slot = slot + 1 == length_ ? 0 : slot + 1;
      }
      if (!slots_[slot] && claim) {
        if (size_ == capacity_) {
          return i;
        }
        slots_[slot] = tag | ++size_;
      }
      numbers[i] = int32_t(slots_[slot] & kMostCells) - 1;
    }
    return n;
  }

  // A cell number has 62 bits to shift away along each of the three axes.
  static constexpr int kCoarsest = 3 * 62;
  static constexpr int kNumberBits = 27;
  static constexpr size_t kMostCells = (size_t(1) << kNumberBits) - 1;

 private:
  // Few searches go on for more slots than this.
  static constexpr size_t kUsualProbes = 6;

  static uint64_t mix(uint64_t v) {
    v = (v ^ v >> 32) * 0xd6e8feb86659fd93u;
    v = (v ^ v >> 32) * 0xd6e8feb86659fd93u;
    return v ^ v >> 32;
  }
  static uint64_t hash(const int64_t* cell, int step) {
    constexpr uint64_t kOdd[3] = {0x9e3779b97f4a7c15u, 0xc2b2ae3d27d4eb4fu, 0x165667b19e3779f9u};
    uint64_t h = uint64_t(step);
    for (int a = 0; a < 3; ++a) {
      const uint64_t spread = uint64_t(cell[a] >> (step + 2 - a) / 3) * kOdd[a];
      h += (spread ^ spread >> 32) * kOdd[(a + 1) % 3];
    }
    return mix(h);
  }
  uint64_t key(const double* p) const {
    int64_t cell[3];
    for (int a = 0; a < 3; ++a) {
      const double scaled = p[a] * scale_;
      if (!(std::abs(scaled) < 4e18)) {
        throw std::domain_error("a coordinate is too large for the grid");
      }
      // Moving the grid off zero keeps a floor at z = 0 inside one layer of cells.
      cell[a] = int64_t(std::floor(scaled + 0.5)) + 0x155555555555555;
    }
    if (doubled_ == 0) {
      return hash(cell, step_);
    }
    const uint64_t parent = hash(cell, step_ + 1);
    return uint32_t(parent) < doubled_ ? parent : hash(cell, step_);
  }
  size_t home(uint64_t key) const { return size_t((key >> 33) * length_ >> 31); }

  double scale_;
  int step_;
  uint32_t doubled_;
  size_t capacity_, length_, size_ = 0;
  Buffer<uint64_t> slots_;
};

// Adds each point's hits, or one, to its cell's total. Cells numbered `known` and up are new, so
// their totals start from zero. Returns the first point of each of those.
inline std::vector<int32_t> tally(const int32_t* numbers, const float* hits, size_t n,
                                  float* totals, size_t cells, size_t known) {
  constexpr size_t kAhead = 16;
  std::vector<int32_t> firsts;
  firsts.reserve(n);
  for (size_t i = 0; i < n; ++i) {
    __builtin_prefetch(totals + std::min(size_t(numbers[std::min(i + kAhead, n - 1)]), cells));
    const size_t cell = size_t(numbers[i]);
    if (cell >= cells) {
      throw std::out_of_range("a number names no cell");
    }
    if (cell == known + firsts.size()) {
      firsts.push_back(int32_t(i));
      totals[cell] = 0;
    }
    totals[cell] += hits ? hits[i] : 1;
  }
  return firsts;
}

}  // namespace pcsimp
