#include "map/range_image.hpp"

#include <algorithm>

#include "common/parallel.hpp"

namespace pcsimp {
namespace {

// A ray has passed an object by if it ends this many metres behind it.
constexpr float kClearance = 0.5f;

// Returns whether the rays on two sides of a return have both ended well behind it.
inline bool is_passed(float range, float one_side, float other_side) {
  return (min(one_side, other_side) > range + kClearance) & (max(one_side, other_side) < kInfinity);
}

// For each column, the last window with a return that a sweep over the rows has met.
class LastReturns {
 public:
  explicit LastReturns(int columns)
      : ranges_(columns, kInfinity), rows_(columns, RangeImage::kNoRow) {}

  // Writes its range and how many rows back it lies, and then goes on past this row.
  void pass(const Window* row, float* ranges, uint8_t* rows) {
    const int columns = int(ranges_.size());
    std::copy_n(ranges_.data(), columns, ranges);
    std::copy_n(rows_.data(), columns, rows);
#pragma omp simd
    for (int column = 0; column < columns; ++column) {
      const float range = row[column].nearest;
      const float last_range = ranges_[column];
      const int farther = min(rows_[column] + 1, RangeImage::kNoRow);
      ranges_[column] = range < kInfinity ? range : last_range;
      rows_[column] = range < kInfinity ? 1 : farther;
    }
  }

 private:
  std::vector<float> ranges_;
  std::vector<int> rows_;
};

}  // namespace

RangeImage::RangeImage(const double* xyz, int count, const Matrix& sensor_from_map, float pixel,
                       bool is_planar)
    : is_planar_(is_planar) {
  constexpr int kMost = Directions::kMost;
  const Buffer<Directions> batches(blocks(count, kMost));
  float lowest = kPi, highest = -kPi, farthest = 0;
  for (int begin = 0; begin < count; begin += kMost) {
    Directions& batch = batches[begin / kMost];
    const int size = min(kMost, count - begin);
    const double* const points = xyz + 3 * size_t(begin);
    batch.move(0, size, sensor_from_map, [&](long i, int axis) { return points[3 * i + axis]; });
    batch.project(size, is_planar);
    for (int i = 0; i < size; ++i) {
      lowest = min(lowest, batch.elevation[i]);
      highest = max(highest, batch.elevation[i]);
      farthest = max(farthest, batch.range[i]);
    }
  }
  farthest_ = farthest;
  grid_.columns = int(std::ceil(2 * kPi / pixel));
  grid_.pixels_a_radian = float(grid_.columns) / (2 * kPi);
  grid_.lowest = lowest - 0.5f / grid_.pixels_a_radian;
  grid_.rows = max(grid_.row_of(highest), 0) + 1;

  // The room after the last row lets a whole vector be read at any pixel.
  ranges_.assign(padded(grid_.rows, kLanes), kInfinity);
  azimuths_.resize(ranges_.size());
  elevations_.resize(ranges_.size());
  for (int begin = 0; begin < count; begin += kMost) {
    draw(batches[begin / kMost], min(kMost, count - begin));
  }
  wrap_around(ranges_);
  wrap_around(elevations_);
  fill_windows();
  link_rows();
}

void RangeImage::draw(const Directions& batch, int size) {
  int places[Directions::kMost];
  for (int i = 0; i < size; ++i) {
    places[i] = int(padded(grid_.row_of(batch.elevation[i]), grid_.column_of(batch.azimuth[i])));
  }
  for (int i = 0; i < size; ++i) {
    if (batch.range[i] < ranges_[places[i]]) {
      ranges_[places[i]] = batch.range[i];
      azimuths_[places[i]] = batch.azimuth[i];
      elevations_[places[i]] = batch.elevation[i];
    }
  }
}

void RangeImage::wrap_around(std::vector<float>& values) const {
  for (int row = 0; row < grid_.rows; ++row) {
    float* const first = &values[padded(row, 0)];
    std::copy_n(first + grid_.columns - kPadding, kPadding, first - kPadding);
    std::copy_n(first, kPadding, first + grid_.columns);
  }
}

void RangeImage::fill_windows() {
  const int columns = grid_.columns;
  windows_.reserve(size_t(grid_.rows) * columns);
  std::vector<float> flags(columns + 2 * kHalfWindow);
  float* const is_alone = flags.data() + kHalfWindow;
  for (int row = 0; row < grid_.rows; ++row) {
    const float* const ranges = range_at(row, 0);
    const float* const elevations = &elevations_[padded(row, 0)];
    Window* const windows = &windows_[size_t(row) * columns];
#pragma omp simd
    for (long column = -kHalfWindow; column < columns + kHalfWindow; ++column) {
      float left = kInfinity, right = kInfinity;
      for (int offset = 1; offset <= kHalfWindow; ++offset) {
        left = min(left, ranges[column - offset]);
        right = min(right, ranges[column + offset]);
      }
      is_alone[column] = is_passed(ranges[column], left, right) ? 1.f : 0.f;
    }
#pragma omp simd
    for (long column = 0; column < columns; ++column) {
      float nearest = kInfinity, elevation = 0, farthest = 0, is_thin = 0;
      for (int offset = -kHalfWindow; offset <= kHalfWindow; ++offset) {
        const float range = ranges[column + offset];
        const float its_elevation = elevations[column + offset];
        const float its_thinness = is_alone[column + offset];
        elevation = range < nearest ? its_elevation : elevation;
        is_thin = range < nearest ? its_thinness : is_thin;
        nearest = min(nearest, range);
        farthest = max(farthest, range < kInfinity ? range : 0.f);
      }
      windows[column].nearest = nearest;
      windows[column].farthest = nearest < kInfinity ? farthest : kInfinity;
      windows[column].elevation = elevation;
      windows[column].is_thin = is_thin;
    }
  }
}

// Finds the next returns below and above each window. If both lie well behind it, it is thin, as
// a rail or a cable is.
void RangeImage::link_rows() {
  const size_t columns = grid_.columns;
  const size_t pixels = grid_.rows * columns;
  rows_down_.reserve(pixels);
  rows_up_.reserve(pixels);
  const Buffer<float> below(pixels), above(columns);
  LastReturns rising(grid_.columns), falling(grid_.columns);
  for (size_t start = 0; start < pixels; start += columns) {
    rising.pass(&windows_[start], &below[start], &rows_down_[start]);
  }
  for (int row = grid_.rows - 1; row >= 0; --row) {
    const size_t start = row * columns;
    Window* const windows = &windows_[start];
    falling.pass(windows, above.data(), &rows_up_[start]);
#pragma omp simd
    for (size_t column = 0; column < columns; ++column) {
      const bool is_thin = is_passed(windows[column].nearest, below[start + column], above[column]);
      windows[column].is_thin = max(windows[column].is_thin, is_thin ? 1.f : 0.f);
    }
  }
}

}  // namespace pcsimp
