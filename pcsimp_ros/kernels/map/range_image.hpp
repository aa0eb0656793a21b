// One frame as an image of ranges by direction, and what it says of points that were seen before.
#pragma once
#include <cstdint>
#include <vector>

namespace pcsimp {

// A rigid transform, as three rows of a rotation that each end in a translation.
struct Matrix {
  double rows[3][4];
};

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

class RangeImage {
 public:
  // Draws points that are given in the map's frame. Pixels are `pixel` radians wide and high.
  RangeImage(const double* xyz, int count, const Matrix& sensor_from_map, float pixel,
             bool is_planar);

  // Changes the scores of the rows from `begin` to `end`.
  VoteCount vote(const Ballot& ballot, int begin, int end, const Viewpoint& viewpoint,
                 const VoteRules& rules) const;

 private:
  // A ray that returned. An empty pixel has an infinite range.
  struct Ray {
    float range;
    float elevation;
  };

  // The ranges that a window's rays span. Both are infinite if none returned.
  struct Depths {
    float nearest;
    float farthest;
    float is_thin;  // This is 1 if the rays on two opposite sides of the nearest one pass it by.
  };

  void fill_windows();
  void mark_thin_rows();
  int wrapped(int column) const;
  int column_of(float azimuth) const;
  int row_of(float elevation) const;
  const Ray* ray_beside(int row, int column, float elevation, int step, int farthest) const;
  bool has_range(int row, int column, float range, float margin) const;
  float judge(float range, float azimuth, float elevation, bool is_same_place,
              const VoteRules& rules) const;
  float judge_between(const Ray& below, const Ray& above, float range, float elevation,
                      float margin, const VoteRules& rules) const;
  float weight_at(float range, const VoteRules& rules) const;

  bool is_planar_;
  int columns_;
  int rows_ = 1;
  float pixels_a_radian_;
  float lowest_ = 0;
  float farthest_ = 0;
  std::vector<Ray> rays_;        // The nearest return in each pixel.
  std::vector<float> azimuths_;  // Its azimuth.
  std::vector<Ray> windows_;     // The nearest return in each pixel or beside it in its row.
  std::vector<Depths> depths_;
};

}  // namespace pcsimp
