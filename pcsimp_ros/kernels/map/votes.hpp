// What a range image says of points that were seen before.
#pragma once
#include <cstdint>

#include "map/range_image.hpp"

namespace pcsimp {

// The thresholds of a vote. mapping/cleaning/rules.py gives their values and the reasons for them.
struct VoteRules {
  float margin;
  float margin_by_range;
  float surface_tolerance;
  float farthest_miss;
  float same_ray;
  float thin_object;
  float plane_tolerance;
  float seen_weight;
  float thin_weight;
  float no_return_weight;
  float lowest_score;
  float lowest_if_thin;
  float highest_score;
  float surely_there;
  int farthest_row;
  int thin_age;
};

// The stored points that a view votes on.
struct Ballot {
  const double* xyz;
  const int32_t* anchors;
  const Matrix* corrections;  // These take each anchor's points into the map's frame.
  const uint8_t* sensors;
  float* scores;       // The evidence that each point is no longer there.
  int32_t* witnesses;  // The anchor that last saw through each point.
};

// Where an image was taken, and by which sensor.
struct Viewpoint {
  Matrix sensor_from_map;
  int anchor;
  int sensor;
};

struct VoteCount {
  long seen = 0;
  long seen_through = 0;

  void operator+=(const VoteCount& other) {
    seen += other.seen;
    seen_through += other.seen_through;
  }
};

// Changes the scores of the rows from `begin` to `end`.
VoteCount vote_on(const Ballot& ballot, int begin, int end, const RangeImage& image,
                  const Viewpoint& viewpoint, const VoteRules& rules);

}  // namespace pcsimp
