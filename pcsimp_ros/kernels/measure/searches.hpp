// What the error measures ask of a tree. Results are in the order of the sites of `points`, and
// have a row of values for each axis.
#pragma once
#include "measure/point_tree.hpp"

namespace pcsimp {

constexpr int kNeighbourhood = 15;

// Writes the vector to each point from the nearest of the others.
void find_offsets(const PointTree& points, const PointTree& others, double* offsets, int threads);

// Finds the two minor axes of each point's neighbourhood, which is the point and its nearest
// others. `shares` gets a row for each, of its share of the variance, and `axes` gets three.
void find_minor_axes(const PointTree& points, double* shares, double* axes, int threads);

}  // namespace pcsimp
