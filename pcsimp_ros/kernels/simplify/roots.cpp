#include "simplify/roots.hpp"

namespace pcsimp {
namespace {

constexpr int kSamples = 8;

// About the squared width of a cell, from a few points that are spread through it.
float squared_width(Coordinates points, Span span) {
  Float4 lo = points.at(span.end - 1);
  Float4 hi = lo;
  const int stride = span.size() / (kSamples - 1);
  for (int sample = 0; sample < kSamples - 1; ++sample) {
    const Float4 point = points.at(span.begin + sample * stride);
    lo = min(lo, point);
    hi = max(hi, point);
  }
  return norm2(hi - lo) / 2;
}

// Returns the longest run for a cell that can be a root, and zero for one that is too large.
int longest_run(const Cloud& cloud, Span span, const RootRules& rules) {
  if (span.size() <= kLeafSize) {
    return 1;
  }
  const float size = float(span.size());
  const float squared = squared_width(cloud.points.view(), span);
  const float by_area = squared / (rules.voxel * rules.voxel);
  // On a surface, the groups go as the gain to the power of two thirds.
  const float gain = size * std::sqrt(squared) / rules.usual_gain;
  const float most = rules.most_groups;
  if (size > most && (by_area > most || gain * gain > most * most * most)) {
    return 0;
  }
  const float groups = max(max(by_area, std::cbrt(gain * gain)), 1.f);
  return max(int(size / (rules.members * groups)), 1);
}

}  // namespace

std::vector<Root> find_roots(const Cloud& cloud, const RootRules& rules) {
  std::vector<Root> roots;
  std::vector<Span> pending{{0, cloud.size}};
  while (!pending.empty()) {
    const Span span = pending.back();
    pending.pop_back();
    if (const int run = longest_run(cloud, span, rules)) {
      roots.push_back({span, run});
    } else {
      const int middle = cloud.division(span);
      pending.push_back({middle, span.end});
      pending.push_back({span.begin, middle});
    }
  }
  return roots;
}

}  // namespace pcsimp
