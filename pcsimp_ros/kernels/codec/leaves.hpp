// The leaves that describe surfaces, and the points that a decoder fills them with.
#pragma once
#include <cstdint>
#include <vector>

#include "codec/point_coder.hpp"

namespace pcsimp {

// A cell, the smallest leaf, is 32 units wide. A slope is in 256ths.
constexpr int kCellBits = 5;
constexpr int kSlopeBits = 8;
constexpr int kSteepest = 2 << kSlopeBits;
constexpr int kHighestLeaf = 5;
constexpr int kHighestRoot = 20;
constexpr int kDensities = 3;
// For each density, a patch has so many points along four cells.
using Fills = std::array<int, kDensities>;
constexpr int kFillBits = 2;
constexpr int kFinestFill = 8 << kFillBits;
// The shapes 0, 1 and 2 are patches, which give a height along that axis.
constexpr int kGrid = 3;

// A patch's height is in units above the lower face of its cube, and is taken at its centre. Its
// slopes are along the next two axes in turn.
struct Plane {
  int32_t height;
  int32_t slopes[2];
};

// A cube of 2^level cells that holds a flat patch, or a grid of points.
struct Leaf {
  Cell corner;  // in cells
  int32_t level;
  int32_t shape;
  int32_t density;  // 0 is the sparsest
  Plane plane;

  int side() const { return 1 << (level + kCellBits); }

  // The points along one side.
  int points_across(const Fills& fills) const {
    return shape == kGrid ? 1 << density : std::max((fills[density] << level) >> kFillBits, 1);
  }
  int64_t points(const Fills& fills) const {
    const int across = points_across(fills);
    return across * across * (shape == kGrid ? across : 1);
  }
  // A patch may leave its cube along its axis, by up to half the cube's side.
  bool is_in_range() const {
    return plane.height >= -side() / 2 && plane.height <= 3 * side() / 2 &&
           std::abs(plane.slopes[0]) <= kSteepest && std::abs(plane.slopes[1]) <= kSteepest;
  }
};

// Writes the leaf's points, in units, and returns the place after them.
inline Cell* fill_leaf(const Leaf& leaf, const Fills& fills, Cell* out) {
  const int across = leaf.points_across(fills);
  const int side = leaf.side();
  const int axis = leaf.shape % 3;
  const int first_axis = (axis + 1) % 3;
  const int second_axis = (axis + 2) % 3;
  int offsets[kFinestFill << (kHighestLeaf - kFillBits)];
  for (int i = 0; i < across; ++i) {
    offsets[i] = (2 * i + 1) * side / (2 * across);
  }
  for (int layer = 0; layer < (leaf.shape == kGrid ? across : 1); ++layer) {
    for (int i = 0; i < across; ++i) {
      for (int j = 0; j < across; ++j, ++out) {
        const int rise = leaf.plane.slopes[0] * (offsets[i] - side / 2) +
                         leaf.plane.slopes[1] * (offsets[j] - side / 2);
        const int height = leaf.plane.height + ((rise + (1 << kSlopeBits) / 2) >> kSlopeBits);
        (*out)[axis] =
            (leaf.corner[axis] << kCellBits) + (leaf.shape == kGrid ? offsets[layer] : height);
        (*out)[first_axis] = (leaf.corner[first_axis] << kCellBits) + offsets[i];
        (*out)[second_axis] = (leaf.corner[second_axis] << kCellBits) + offsets[j];
      }
    }
  }
  return out;
}

// Whether a depth-first walk of the octree comes to the cell a before b.
inline bool comes_before(const Cell& a, const Cell& b) {
  int deciding = 2;
  int32_t highest = a[2] ^ b[2];
  for (int axis = 1; axis >= 0; --axis) {
    const int32_t differing = a[axis] ^ b[axis];
    if (highest < differing && highest < (highest ^ differing)) {
      deciding = axis;
      highest = differing;
    }
  }
  return a[deciding] < b[deciding];
}

}  // namespace pcsimp
