// Puts a sensor's points in the order of its rings, whichever way the driver interleaves them.
// Only the encoder runs this, so it is no part of the format.
#pragma once
#include <vector>

#include "common/buffer.hpp"

namespace pcsimp {

// That is room for two returns from each of 128 beams.
constexpr int kChainWindow = 256;

// Returns for each point the nearest of those shortly before it. `axes` has a row for each axis.
inline std::vector<int32_t> find_leaders(const int64_t* axes, int count) {
  constexpr float kFarAway = -1e12f;
  std::array<std::vector<float>, 3> padded;
  for (int axis = 0; axis < 3; ++axis) {
    padded[axis].assign(kChainWindow, kFarAway);
    padded[axis].insert(padded[axis].end(), axes + axis * count, axes + (axis + 1) * count);
  }
  std::vector<int32_t> leaders(count);
  for (int row = 1; row < count; ++row) {
    const float* const x = &padded[0][row];
    const float* const y = &padded[1][row];
    const float* const z = &padded[2][row];
    // Positive floats sort as their bits do, and the lowest of those can carry the point's age.
    int32_t nearest = INT32_MAX;
#pragma omp simd reduction(min : nearest)
    for (int i = 0; i < kChainWindow; ++i) {
      const float dx = x[i] - x[kChainWindow];
      const float dy = y[i] - y[kChainWindow];
      const float dz = z[i] - z[kChainWindow];
      const int32_t squared = __builtin_bit_cast(int32_t, dx* dx + dy * dy + dz * dz);
      nearest = min(nearest, (squared | (kChainWindow - 1)) - i);
    }
    leaders[row] = row - 1 - nearest % kChainWindow;
  }
  return leaders;
}

// Writes the rows depth first through the tree of leaders. A point's largest branch comes last, so
// that the way back from each of the others is short.
inline void order_in_chains(const int64_t* axes, int count, int32_t* rows) {
  const std::vector<int32_t> leaders = find_leaders(axes, count);
  std::vector<int32_t> sizes(count, 1), largest(count, 0), heir(count, 0);
  for (int row = count - 1; row > 0; --row) {
    const int32_t leader = leaders[row];
    sizes[leader] += sizes[row];
    heir[leader] = sizes[row] > largest[leader] ? row : heir[leader];
    largest[leader] = max(largest[leader], sizes[row]);
  }
  // For each point: the next free place after it, and the end of its whole branch.
  std::vector<Span> room(count, Span{1, count});
  rows[0] = 0;
  for (int row = 1; row < count; ++row) {
    Span& around = room[leaders[row]];
    const bool is_heir = heir[leaders[row]] == row;
    const int place = is_heir ? around.end - sizes[row] : around.begin;
    around.begin += is_heir ? 0 : sizes[row];
    room[row] = {place + 1, place + sizes[row]};
    rows[place] = row;
  }
}

}  // namespace pcsimp
