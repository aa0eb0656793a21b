// Points as a sensor sees them: by range and direction.
#pragma once
#include "common/simd.hpp"

namespace pcsimp {

constexpr float kPi = 3.14159265f;
constexpr float kTinyDivisor = 1e-12f;

// A rigid transform, as three rows of a rotation that each end in a translation.
struct Matrix {
  double rows[3][4];
};

inline Matrix product(const Matrix& a, const Matrix& b) {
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

// This is atan2 to within 2e-6 radians, in a form that the compiler can vectorise.
inline float angle_of(float y, float x) {
  const float ratio =
      min(std::abs(x), std::abs(y)) / max(max(std::abs(x), std::abs(y)), kTinyDivisor);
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

// A batch of points. Each step is a short loop over all of them, which the compiler can vectorise.
struct Directions {
  static constexpr int kMost = 256;
  float local[3][kMost];  // The coordinates in the sensor's frame.
  float range[kMost], azimuth[kMost], elevation[kMost];

  // Fills these places of `local`. coordinate(i, axis) gives the points before the transform.
  template <class Coordinate>
  void move(int begin, int end, const Matrix matrix, Coordinate coordinate) {
#pragma omp simd
    for (int i = begin; i < end; ++i) {
      const double x = coordinate(i, 0), y = coordinate(i, 1), z = coordinate(i, 2);
      for (int axis = 0; axis < 3; ++axis) {
        const double* const row = matrix.rows[axis];
        local[axis][i] = float(row[0] * x + row[1] * y + row[2] * z + row[3]);
      }
    }
  }

  // Finds the ranges and directions from `local`. A planar scanner sees all at an elevation of 0.
  void project(int count, bool is_planar) {
    for (int i = 0; i < count; ++i) {
      azimuth[i] = angle_of(local[1][i], local[0][i]);
    }
    for (int i = 0; i < count; ++i) {
      const float level = local[0][i] * local[0][i] + local[1][i] * local[1][i];
      range[i] = std::sqrt(level + local[2][i] * local[2][i]);
      elevation[i] = is_planar ? 0 : angle_of(local[2][i], std::sqrt(level));
    }
  }
};

}  // namespace pcsimp
