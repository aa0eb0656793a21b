#include "map/range_image.hpp"

#include <algorithm>
#include <cmath>

#include "common/simd.hpp"

namespace pcsimp {
namespace {

constexpr float kPi = 3.14159265f;
constexpr int kBatch = 256;
// Settled points are passed over in runs of this many.
constexpr int kRun = 16;
// A window reaches this many pixels to each side, so that it holds a ray on either side of a point.
constexpr int kHalfWindow = 2;
// A ray has passed an object by if it ends this many metres behind it.
constexpr float kClearance = 0.5f;
constexpr float kTiny = 1e-12f;
// A judgement is positive if the point was seen through, and negative if it was seen.
constexpr float kSeen = -1;
constexpr float kUnknown = 0;

// This is atan2 to within 2e-6 radians, in a form that the compiler can vectorise.
inline float angle_of(float y, float x) {
  const float ratio = min(std::abs(x), std::abs(y)) / max(max(std::abs(x), std::abs(y)), kTiny);
  const float square = ratio * ratio;
  constexpr float kPolynomial[] = {-0.01172120f, 0.05265332f,  -0.11643287f,
                                   0.19354346f,  -0.33262347f, 0.99997726f};
  float angle = 0;
  for (const float coefficient : kPolynomial) {
    angle = angle * square + coefficient;
  }
  angle *= ratio;
  angle = std::abs(y) > std::abs(x) ? kPi / 2 - angle : angle;
  angle = x < 0 ? kPi - angle : angle;
  return y < 0 ? -angle : angle;
}

// Returns whether the rays on two sides of a return have both ended well behind it.
inline bool is_passed(float range, float one_side, float other_side) {
  return (min(one_side, other_side) > range + kClearance) & (max(one_side, other_side) < kInfinity);
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 4; ++column) {
      double& sum = result.rows[row][column] = column == 3 ? a.rows[row][3] : 0;
      for (int inner = 0; inner < 3; ++inner) {
        sum += a.rows[row][inner] * b.rows[inner][column];
      }
    }
  }
  return result;
}

// A batch of points as the sensor sees them.
struct Directions {
  float range[kBatch], azimuth[kBatch], elevation[kBatch], height[kBatch];

  // For each place in the batch, these give the row of `xyz` and its transform to the sensor.
  template <class RowAt, class MatrixAt>
  void project(const double* xyz, RowAt row_at, int count, MatrixAt matrix_at) {
    float local[3][kBatch];
    for (int i = 0; i < count; ++i) {
      const double* const point = xyz + 3 * size_t(row_at(i));
      const Matrix& matrix = matrix_at(i);
      for (int axis = 0; axis < 3; ++axis) {
        const double* const row = matrix.rows[axis];
        local[axis][i] = float(row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3]);
      }
    }
    for (int i = 0; i < count; ++i) {
      const float level = local[0][i] * local[0][i] + local[1][i] * local[1][i];
      height[i] = local[2][i];
      range[i] = std::sqrt(level + height[i] * height[i]);
      azimuth[i] = angle_of(local[1][i], local[0][i]);
      elevation[i] = angle_of(height[i], std::sqrt(level));
    }
  }
};

}  // namespace

RangeImage::RangeImage(const double* xyz, int count, const Matrix& sensor_from_map, float pixel,
                       bool is_planar)
    : is_planar_(is_planar),
      columns_(int(std::ceil(2 * kPi / pixel))),
      pixels_a_radian_(float(columns_) / (2 * kPi)) {
  std::vector<Directions> batches((count + kBatch - 1) / kBatch);
  float highest = -kPi;
  lowest_ = kPi;
  for (int begin = 0; begin < count; begin += kBatch) {
    Directions& batch = batches[begin / kBatch];
    const int size = min(kBatch, count - begin);
    const auto matrix_at = [&](int) -> const Matrix& { return sensor_from_map; };
    batch.project(xyz, [&](int i) { return begin + i; }, size, matrix_at);
    for (int i = 0; i < size; ++i) {
      batch.elevation[i] = is_planar ? 0 : batch.elevation[i];
      lowest_ = min(lowest_, batch.elevation[i]);
      highest = max(highest, batch.elevation[i]);
      farthest_ = max(farthest_, batch.range[i]);
    }
  }
  lowest_ -= 0.5f / pixels_a_radian_;
  rows_ = max(row_of(highest), 0) + 1;

  const size_t pixels = size_t(rows_) * columns_;
  rays_.assign(pixels, Ray{kInfinity, 0});
  azimuths_.resize(pixels);
  for (int point = 0; point < count; ++point) {
    const Directions& batch = batches[point / kBatch];
    const int i = point % kBatch;
    const size_t place =
        size_t(row_of(batch.elevation[i])) * columns_ + column_of(batch.azimuth[i]);
    if (batch.range[i] < rays_[place].range) {
      rays_[place] = {batch.range[i], batch.elevation[i]};
      azimuths_[place] = batch.azimuth[i];
    }
  }

  fill_windows();
  if (!is_planar) {
    mark_thin_rows();
  }
}

void RangeImage::fill_windows() {
  windows_.resize(rays_.size());
  depths_.resize(rays_.size());
  // Each row is copied with its ends wrapped around, so that the loops have no special cases.
  constexpr int kWindow = 2 * kHalfWindow + 1;
  const int padded = columns_ + 4 * kHalfWindow;
  std::vector<float> ranges(padded), elevations(padded), is_alone(padded);
  for (size_t start = 0; start < rays_.size(); start += columns_) {
    for (int place = 0; place < padded; ++place) {
      const Ray& ray = rays_[start + wrapped(place - 2 * kHalfWindow)];
      ranges[place] = ray.range;
      elevations[place] = ray.elevation;
    }
    for (int place = kHalfWindow; place < padded - kHalfWindow; ++place) {
      float left = kInfinity, right = kInfinity;
      for (int offset = 1; offset <= kHalfWindow; ++offset) {
        left = min(left, ranges[place - offset]);
        right = min(right, ranges[place + offset]);
      }
      is_alone[place] = is_passed(ranges[place], left, right) ? 1.f : 0.f;
    }
    for (int column = 0; column < columns_; ++column) {
      float nearest = kInfinity, elevation = 0, farthest = 0, is_thin = 0;
      for (int offset = 0; offset < kWindow; ++offset) {
        const int place = column + kHalfWindow + offset;
        const float range = ranges[place], its_elevation = elevations[place];
        const float its_thinness = is_alone[place];
        elevation = range < nearest ? its_elevation : elevation;
        is_thin = range < nearest ? its_thinness : is_thin;
        nearest = min(nearest, range);
        farthest = max(farthest, range < kInfinity ? range : 0.f);
      }
      windows_[start + column] = {nearest, elevation};
      depths_[start + column] = {nearest, nearest < kInfinity ? farthest : kInfinity, is_thin};
    }
  }
}

// Marks rails and cables: the nearest returns below and above both lie well behind them.
void RangeImage::mark_thin_rows() {
  std::vector<float> below(windows_.size()), last(columns_, 0.f);
  for (size_t start = 0; start < windows_.size(); start += columns_) {
    for (int column = 0; column < columns_; ++column) {
      const float range = windows_[start + column].range;
      below[start + column] = last[column];
      last[column] = range < kInfinity ? range : last[column];
    }
  }
  last.assign(columns_, kInfinity);
  for (int row = rows_ - 1; row >= 0; --row) {
    for (int column = 0; column < columns_; ++column) {
      const size_t place = size_t(row) * columns_ + column;
      Depths& depths = depths_[place];
      depths.is_thin = is_passed(depths.nearest, below[place], last[column]) ? 1.f : depths.is_thin;
      last[column] = depths.nearest < kInfinity ? depths.nearest : last[column];
    }
  }
}

int RangeImage::wrapped(int column) const {
  return column < 0 ? column + columns_ : column >= columns_ ? column - columns_ : column;
}

int RangeImage::column_of(float azimuth) const {
  return wrapped(int((azimuth + kPi) * pixels_a_radian_));
}

int RangeImage::row_of(float elevation) const {
  // Truncating a positive number rounds it down, and is faster than floor.
  return int((elevation - lowest_) * pixels_a_radian_ + float(columns_)) - columns_;
}

// Returns the nearest window below (step -1) or above (step 1) this elevation that has a return.
const RangeImage::Ray* RangeImage::ray_beside(int row, int column, float elevation, int step,
                                              int farthest) const {
  for (int tries = 0; tries <= farthest && row >= 0 && row < rows_; ++tries) {
    const Ray& ray = windows_[size_t(row) * columns_ + column];
    if (ray.range < kInfinity && (ray.elevation > elevation) == (step > 0)) {
      return &ray;
    }
    row += step;
  }
  return nullptr;
}

bool RangeImage::has_range(int row, int column, float range, float margin) const {
  const Ray* const rays = &rays_[size_t(row) * columns_];
  bool found = false;
  for (int offset = -kHalfWindow; offset <= kHalfWindow; ++offset) {
    found |= std::abs(rays[wrapped(column + offset)].range - range) <= margin;
  }
  return found;
}

float RangeImage::judge(float range, float azimuth, float elevation, bool is_same_place,
                        const VoteRules& rules) const {
  const int row = row_of(elevation);
  const int column = column_of(azimuth);
  const size_t place = size_t(row) * columns_ + column;
  const float margin = rules.margin + rules.margin_by_range * range;
  const Ray& window = windows_[place];
  if (is_same_place) {
    // The very ray that gave the point has been sent again, so its neighbours do not matter.
    const Ray& ray = rays_[place];
    const float miss = std::abs(ray.elevation - elevation) + std::abs(azimuths_[place] - azimuth);
    if (ray.range < kInfinity && ray.range > range + margin && miss * range < rules.same_ray) {
      return 1;
    }
  }
  if (std::abs(window.range - range) <= margin) {
    return kSeen;
  }
  if (window.range < range) {
    return has_range(row, column, range, margin) ? kSeen : kUnknown;
  }

  const bool is_empty = window.range == kInfinity;
  const float for_no_return = is_same_place && is_empty ? rules.no_return_weight : kUnknown;
  if (is_planar_) {
    return is_empty ? for_no_return : weight_at(range, rules);
  }
  const Ray* const below = ray_beside(row, column, elevation, -1, rules.farthest_row);
  const Ray* const above = ray_beside(row, column, elevation, 1, rules.farthest_row);
  if (below && above) {
    return judge_between(*below, *above, range, elevation, margin, rules);
  }
  // At the edge of what returned, only a ray that passes right through the point says anything.
  if (!is_empty && std::abs(window.elevation - elevation) * range < rules.same_ray) {
    return weight_at(range, rules);
  }
  // With no return above or below, the frame may not cover this direction at all.
  return below || above ? for_no_return : kUnknown;
}

float RangeImage::judge_between(const Ray& below, const Ray& above, float range, float elevation,
                                float margin, const VoteRules& rules) const {
  if (std::abs(below.range - range) <= margin || std::abs(above.range - range) <= margin) {
    return kSeen;
  }
  // Across a plane, the inverse of the range is nearly linear in the elevation. This finds the
  // ground between two rings, however flat the angle at which they strike it.
  const float slope =
      (1 / above.range - 1 / below.range) / max(above.elevation - below.elevation, kTiny);
  const float inverse = 1 / below.range + slope * (elevation - below.elevation);
  const float tolerance = std::abs(slope) * rules.surface_tolerance / range;
  if ((range + margin) * (inverse + tolerance) >= 1) {
    return kUnknown;
  }

  const bool is_nearer_below = elevation - below.elevation < above.elevation - elevation;
  const Ray& nearer = is_nearer_below ? below : above;
  const bool passes =
      nearer.range > range && std::abs(nearer.elevation - elevation) * range <= rules.farthest_miss;
  return passes ? weight_at(range, rules) : kUnknown;
}

// Returns the chance that a thin object at this range would have been hit.
float RangeImage::weight_at(float range, const VoteRules& rules) const {
  return min(1.f, rules.thin_object * pixels_a_radian_ / range);
}

VoteCount RangeImage::vote(const Ballot& ballot, int begin, int end, const Viewpoint& viewpoint,
                           const VoteRules& rules) const {
  const auto is_same_place = [&](int row) {
    return (ballot.anchors[row] == viewpoint.anchor) & (ballot.sensors[row] == viewpoint.sensor);
  };
  VoteCount count;
  Directions batch;
  int rows[kBatch], pixels[kBatch], doubtful[kBatch];
  // An anchor's points lie side by side, so its transform is seldom made anew.
  int anchor = -1;
  Matrix sensor_from_anchor{};
  const auto matrix_at = [&](int i) -> const Matrix& {
    if (ballot.anchors[rows[i]] != anchor) {
      anchor = ballot.anchors[rows[i]];
      sensor_from_anchor = product(viewpoint.sensor_from_map, ballot.corrections[anchor]);
    }
    return sensor_from_anchor;
  };
  while (begin < end) {
    int size = 0;
    for (; begin < end && size <= kBatch - kRun; begin += kRun) {
      const int run_end = min(begin + kRun, end);
      int wanted = run_end - begin < kRun;
      for (int i = 0; i < kRun && run_end - begin == kRun; ++i) {
        wanted |= ballot.scores[begin + i] > rules.surely_there;
      }
      for (int row = begin; wanted && row < run_end; ++row) {
        rows[size] = row;
        size += ballot.scores[row] > rules.surely_there;
      }
    }
    batch.project(ballot.xyz, [&](int i) { return rows[i]; }, size, matrix_at);
    const float reach = farthest_ + rules.margin;
    const float thickness = is_planar_ ? rules.plane_tolerance : kInfinity;
    for (int i = 0; i < size; ++i) {
      batch.elevation[i] = is_planar_ ? 0 : batch.elevation[i];
      const int row = row_of(batch.elevation[i]);
      const bool is_in_view = (row >= 0) & (row < rows_) & (batch.range[i] <= reach) &
                              (std::abs(batch.height[i]) <= thickness);
      const int pixel = row * columns_ + column_of(batch.azimuth[i]);
      pixels[i] = is_in_view ? pixel : -1;
    }

    for (int i = 0; i < size; ++i) {
      __builtin_prefetch(&depths_[max(pixels[i], 0)]);
    }

    // Most points are plainly seen or plainly hidden. This loop has no branches to mispredict.
    int doubts = 0;
    for (int i = 0; i < size; ++i) {
      const Depths& depths = depths_[max(pixels[i], 0)];
      const float range = batch.range[i];
      const float margin = rules.margin + rules.margin_by_range * range;
      const bool is_in_view = pixels[i] >= 0;
      const bool is_seen = is_in_view & (std::abs(depths.nearest - range) <= margin) &
                           (!is_same_place(rows[i]) | (depths.is_thin > 0));
      const bool is_hidden = depths.farthest < range - margin;
      float& score = ballot.scores[rows[i]];
      const int age = std::abs(ballot.anchors[rows[i]] - viewpoint.anchor);
      const bool has_stayed = (age == 0) | (age >= rules.thin_age);
      const float weight =
          max(rules.seen_weight, float(has_stayed) * depths.is_thin * rules.thin_weight);
      const float lowest = weight > rules.seen_weight ? rules.lowest_if_thin : rules.lowest_score;
      score = max(score - float(is_seen) * weight, min(score, lowest));
      count.seen += is_seen;
      doubtful[doubts] = i;
      doubts += is_in_view & !is_seen & !is_hidden;
    }

    for (int doubt = 0; doubt < doubts; ++doubt) {
      const int pixel = pixels[doubtful[doubt]];
      __builtin_prefetch(&rays_[pixel]);
      __builtin_prefetch(&windows_[pixel]);
      __builtin_prefetch(&windows_[max(pixel - columns_, 0)]);
      __builtin_prefetch(&windows_[min(pixel + columns_, int(windows_.size()) - 1)]);
    }
    for (int doubt = 0; doubt < doubts; ++doubt) {
      const int i = doubtful[doubt], row = rows[i];
      const float verdict =
          judge(batch.range[i], batch.azimuth[i], batch.elevation[i], is_same_place(row), rules);
      if (verdict > 0) {
        ballot.scores[row] = min(ballot.scores[row] + verdict, rules.highest_score);
        ballot.witnesses[row] = viewpoint.anchor;
        // A ghost that is long gone says nothing more about how well the frames agree.
        count.seen_through += ballot.scores[row] < rules.highest_score;
      } else if (verdict < 0) {
        float& score = ballot.scores[row];
        score = max(score - rules.seen_weight, min(score, rules.lowest_score));
        ++count.seen;
      }
    }
  }
  return count;
}

}  // namespace pcsimp
