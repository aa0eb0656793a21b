// Neighbourhoods and their shape, at probes: every `stride`-th point of a cloud, from stride / 2.
#pragma once
#include "simplify/cloud.hpp"

namespace pcsimp {

constexpr int kMostNeighbours = 64;
constexpr int kWidestWindow = 1024;
constexpr float kLongestSquaredReach = 1e30f;

inline int probe_count(int size, int stride) { return (size - stride / 2 + stride - 1) / stride; }

// Each probe's k nearest points, itself included. A probe with fewer than k within `reach` gets
// -1s.
void find_neighbours(const Cloud& cloud, int stride, int k, float reach, int32_t* neighbours,
                     int threads);

// The same, but only the `window` points around the probe in Morton order are looked at. That
// number is a multiple of eight.
void find_quick_neighbours(const Cloud& cloud, int stride, int k, float reach, int window,
                           int32_t* neighbours, int threads);

// Each neighbourhood's smallest covariance eigenvalue over their sum (the middle one if `planar`),
// its eigenvector, and the share of the second moment about the probe that is due to lying off
// centre.
void fit_shapes(const Cloud& cloud, int stride, int k, const int32_t* neighbours, bool planar,
                float* curvature, float* normals, float* off_centre, int threads);

// For each point, the nearest of the few probes around it in Morton order.
void nearest_probes(const Cloud& cloud, int stride, int32_t* probe_of);

// A feature's curvature is at least `high`, and more than `threshold` standard deviations above the
// mean over its neighbours.
void score_curvature(int probes, int k, const int32_t* neighbours, const int32_t* probe_of,
                     const float* curvature, float high, float threshold, bool* is_feature);

}  // namespace pcsimp
