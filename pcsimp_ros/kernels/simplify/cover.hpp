// Few points, the centres, such that every point of a cloud is within a reach of one.
#pragma once
#include "simplify/cloud.hpp"

namespace pcsimp {

struct Cover {
  std::vector<int32_t> centres;  // places in the cloud
  Buffer<int32_t> labels;        // each point's centre
  Buffer<float> distances;       // from each point to that centre, squared
};

// Goes through the cloud in order. For each point that is not covered yet, it takes the centre that
// covers that point and the most others. It gives up once it has more than `most_centres`.
Cover find_cover(const Cloud& cloud, float reach, int most_centres, int threads);

}  // namespace pcsimp
