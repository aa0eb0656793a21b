// The two passes over points of one k-means iteration.
#pragma once
#include "simplify/cloud.hpp"

namespace pcsimp {

// Labels each point with the centre of least scale * squared distance, the first among equals.
// Boxes that no moving centre can have changed are skipped; a label of -1 is always replaced.
void assign(const Cloud& cloud, int k, const float* centres, const float* scales,
            const bool* moving, int32_t* labels, int threads);

// One row a cluster. Rows of clusters that are not wanted, or are empty, get only their size.
struct Description {
  int32_t* size;
  float* weight;
  float* centre;  // in: the old centre; out: the mean of the members within the bandwidth of it
  float* height;  // mean distance from the three axis planes through it
  float* lo;      // least offset from it along each direction
  float* hi;
};

void describe(const Cloud& cloud, const float* weights, const int32_t* labels, int k,
              const bool* wanted, float bandwidth, int directions, const float* vectors,
              Description out, int threads);

}  // namespace pcsimp
