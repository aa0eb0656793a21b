// The sums over matched points that one step of point-to-plane ICP needs.
#pragma once
#include <cstdint>

namespace pcsimp {

// Points with a normal each, and with the trust that the normal deserves.
struct Planes {
  const double* points;
  const float* normals;
  const float* trust;
};

// A motion is three shifts and three turns about a centre.
constexpr int kMotions = 6;

struct PlaneSums {
  int matches = 0;
  double squared_arms = 0;  // An arm reaches from the centre to a point.
  double trust = 0;
  double closeness = 0;  // Each match's counts by its trust.
  double weight = 0;
  double hessian[kMotions][kMotions] = {};
  double gradient[kMotions] = {};

  // A match's closeness is the root of Geman and McClure's weight. It is a half at a residual of
  // `scale`.
  void add(const double* point, const Planes& planes, int64_t row, const double* centre,
           double scale) {
    double arm[3], jacobian[kMotions], residual = 0;
    for (int axis = 0; axis < 3; ++axis) {
      arm[axis] = point[axis] - centre[axis];
      jacobian[axis] = planes.normals[3 * row + axis];
      residual += (point[axis] - planes.points[3 * row + axis]) * jacobian[axis];
      squared_arms += arm[axis] * arm[axis];
    }
    for (int axis = 0; axis < 3; ++axis) {
      const int next = (axis + 1) % 3, last = (axis + 2) % 3;
      jacobian[3 + axis] = arm[next] * jacobian[last] - arm[last] * jacobian[next];
    }
    const double its_closeness = 1 / (1 + (residual / scale) * (residual / scale));
    const double its_weight = planes.trust[row] * its_closeness * its_closeness;
    ++matches;
    trust += planes.trust[row];
    closeness += planes.trust[row] * its_closeness;
    weight += its_weight;
    for (int i = 0; i < kMotions; ++i) {
      gradient[i] += its_weight * jacobian[i] * residual;
      for (int j = 0; j < kMotions; ++j) {
        hessian[i][j] += its_weight * jacobian[i] * jacobian[j];
      }
    }
  }
};

}  // namespace pcsimp
