// Estimates of the distances between a leaf's points and the samples, in both directions.
#pragma once
#include "common/buffer.hpp"
#include "codec/leaf_coder.hpp"

namespace pcsimp {

constexpr float kCellUnits = 1 << kCellBits;
constexpr float kSlopeUnits = 1 << kSlopeBits;

// Their meanings are with the Python class of the same name.
struct SearchRules {
  Fills fills;
  float bit_price, noise;
  float tail_start, tail_length, tail_slope;
  float fill_weight, fill_allowance, fill_tail_start, fill_tail_slope;
  float widest_upright_fill, widest_level_fill;
};

// Each sample stands for the points of one voxel, which is half a cell wide.
struct Samples {
  Buffer<float> axes[3];  // their centroid
  Buffer<float> weight;
  Buffer<float> spread;   // their mean squared distance from it
  Buffer<float> spacing;  // the squared distance to them from a typical place among them

  Float4 at(int i) const { return Float4{axes[0][i], axes[1][i], axes[2][i], 0}; }
  Floats eight(int axis, int i) const { return load(&axes[axis][i]); }
};

// The samples of a cube, and of the cubes below and above it along a patch's axis.
using Column = std::array<Span, 3>;

// A plane in the search's own terms, over the square of a leaf.
struct Patch {
  int axis, across[2];
  float centre[2], height, slopes[2];

  explicit Patch(const Leaf& leaf);
  // How far eight samples lie above the plane, along the axis. Also gives their place over it.
  Floats residuals(const Samples& samples, int i, Floats& u, Floats& v) const {
    u = samples.eight(across[0], i) - splat(centre[0]);
    v = samples.eight(across[1], i) - splat(centre[1]);
    return samples.eight(axis, i) - (splat(height) + splat(slopes[0]) * u + splat(slopes[1]) * v);
  }
  float squared_cosine() const { return 1 / (1 + slopes[0] * slopes[0] + slopes[1] * slopes[1]); }
};

class LeafErrors {
 public:
  LeafErrors(const Samples& samples, const SearchRules& rules) : samples_(samples), rules_(rules) {}

  // Starts on a cube whose samples have nothing nearer to them than `anchor`.
  void start(Span span, Float4 anchor);
  // Notes that a neighbour's leaf is there too.
  void cover(const Leaf& leaf);
  // The weighted error of the cube's samples as they are now, or with one more leaf.
  float missed() const;
  float missed(const Leaf& leaf) const;
  // The mean error of a leaf's own points: how far they lie from the samples.
  float invented_by_patch(const Leaf& leaf, const Column& column);
  // What that error is hardly ever below, since each sample is near only so much of the patch.
  float least_invented(const Leaf& leaf, const Column& column) const;
  float invented_by_grid(const Leaf& leaf) const;

  // Fits a patch to the samples near its present plane.
  Patch refit(Patch patch, const Column& column, float reach) const;
  // The axis that the cube's samples are most nearly perpendicular to.
  int flattest_axis(Float4 centroid) const;

 private:
  template <class Visit>
  void for_squared_distances(const Leaf& leaf, Visit visit) const;
  Floats weighted_error(int i, Floats squared) const;
  float fill_error(float distance) const;

  const Samples& samples_;
  const SearchRules& rules_;
  Span span_{};
  Buffer<float> nearest_;  // the squared distance of each of the cube's samples
  std::vector<float> bins_;
};

}  // namespace pcsimp
