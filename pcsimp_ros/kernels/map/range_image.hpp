// One frame as an image of ranges by direction.
#pragma once
#include <cstdint>
#include <vector>

#include "common/buffer.hpp"
#include "map/directions.hpp"

namespace pcsimp {

// How directions fall into pixels.
struct PixelGrid {
  int columns;
  int rows;
  float pixels_a_radian;
  float lowest;  // The elevation at which the first row begins.

  int column_of(float azimuth) const {
    const int column = int((azimuth + kPi) * pixels_a_radian);
    return column < columns ? column : column - columns;
  }
  int row_of(float elevation) const {
    // Truncating a positive number rounds it down, and is faster than floor.
    return int((elevation - lowest) * pixels_a_radian + float(columns)) - columns;
  }
};

// A window reaches this many pixels to each side, so that it holds a ray on either side of a point.
constexpr int kHalfWindow = 2;
constexpr int kWindow = 2 * kHalfWindow + 1;

// The returns in a pixel and beside it in its row. Both ranges are infinite if there are none.
struct Window {
  float nearest;
  float farthest;
  float elevation;  // That of the nearest return.
  float is_thin;    // This is 1 if the rays on two opposite sides of the nearest one pass it by.
};

struct Direction {
  float azimuth;
  float elevation;
};

class RangeImage {
 public:
  // Draws points that are given in the map's frame. Pixels are `pixel` radians wide and high.
  RangeImage(const double* xyz, int count, const Matrix& sensor_from_map, float pixel,
             bool is_planar);

  bool is_planar() const { return is_planar_; }
  const PixelGrid& grid() const { return grid_; }
  float farthest() const { return farthest_; }

  // Points at the range of a pixel's nearest return, which is infinite if it has none. A row is
  // continued around the circle at both ends, so the ranges beside any pixel can be read too.
  const float* range_at(int row, int column) const { return &ranges_[padded(row, column)]; }
  // The direction of that return.
  Direction direction_at(int row, int column) const {
    return {azimuths_[padded(row, column)], elevations_[padded(row, column)]};
  }

  // These take the number of a pixel, counted row by row.
  const Window& window(int pixel) const { return windows_[pixel]; }
  // How many rows down, or up, the next window with a return lies. It is at most kNoRow.
  int rows_down(int pixel) const { return rows_down_[pixel]; }
  int rows_up(int pixel) const { return rows_up_[pixel]; }
  static constexpr int kNoRow = UINT8_MAX;

 private:
  static constexpr int kPadding = 2 * kHalfWindow;
  size_t padded(int row, int column) const {
    return size_t(row) * (grid_.columns + 2 * kPadding) + kPadding + column;
  }

  void draw(const Directions& batch, int size);
  void wrap_around(std::vector<float>& values) const;
  void fill_windows();
  void link_rows();

  bool is_planar_;
  PixelGrid grid_;
  float farthest_ = 0;
  std::vector<float> ranges_, azimuths_, elevations_;
  Buffer<Window> windows_;
  Buffer<uint8_t> rows_down_, rows_up_;
};

}  // namespace pcsimp
