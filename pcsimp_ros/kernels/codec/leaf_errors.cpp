#include "codec/leaf_errors.hpp"

namespace pcsimp {
namespace {

constexpr float kVoxel = 0.5f;
// The mean squared distance to a square grid's nearest point is its squared spacing over this.
constexpr float kGridGap = 7;
// What crossing an empty voxel adds to the distance from the samples, straight and diagonally.
constexpr float kStraightStep = 0.8f * kVoxel;
constexpr float kDiagonalStep = 1.2f * kVoxel;
// The mean distance to points that are scattered at random, in their mean spacing.
constexpr float kScatteredGap = 0.5f;

// A voxel's points reach this share of their spread from its centroid in any direction.
constexpr float kSpreadReach = 0.7f;

float side_of(const Leaf& leaf) { return float(1 << leaf.level); }

}  // namespace

Patch::Patch(const Leaf& leaf) : axis(leaf.shape) {
  height = float(leaf.corner[axis]) + float(leaf.plane.height) / kCellUnits;
  for (int i = 0; i < 2; ++i) {
    across[i] = (axis + 1 + i) % 3;
    centre[i] = float(leaf.corner[across[i]]) + side_of(leaf) / 2;
    slopes[i] = float(leaf.plane.slopes[i]) / kSlopeUnits;
  }
}

template <class Visit>
void LeafErrors::for_squared_distances(const Leaf& leaf, Visit visit) const {
  const float side = side_of(leaf);
  const int across = leaf.points_across(rules_.fills);
  const float spacing = side / float(across);
  if (leaf.shape == kGrid) {
    for (int i = span_.begin; i < span_.end; i += kLanes) {
      Floats squared = load(&samples_.spread[i]);
      for (int axis = 0; axis < 3; ++axis) {
        const Floats along = samples_.eight(axis, i) - splat(float(leaf.corner[axis]));
        Floats least = splat(kInfinity);
        for (int step = 0; step < across; ++step) {
          least = min(least, abs(along - splat(spacing * (float(step) + 0.5f))));
        }
        squared = squared + least * least;
      }
      visit(i, squared);
    }
    return;
  }
  const Patch patch(leaf);
  const Floats reach = splat(side / 2);
  const Floats gap = splat(spacing * spacing / kGridGap + rules_.noise * rules_.noise);
  const Floats cosine = splat(patch.squared_cosine());
  for (int i = span_.begin; i < span_.end; i += kLanes) {
    Floats u, v;
    const Floats residual = patch.residuals(samples_, i, u, v);
    const Floats inset = reach - splat(spacing / 2);
    u = keep(abs(u) > reach, abs(u) - inset);
    v = keep(abs(v) > reach, abs(v) - inset);
    visit(i, residual * residual * cosine + u * u + v * v + gap);
  }
}

void LeafErrors::start(Span span, Float4 anchor) {
  span_ = span;
  nearest_.reserve(size_t(span.size()));
  for (int i = span.begin; i < span.end; i += kLanes) {
    const Vectors points{samples_.eight(0, i), samples_.eight(1, i), samples_.eight(2, i)};
    store(&nearest_[i - span.begin], (points - anchor).norm2() + splat(kVoxel * kVoxel));
  }
}

void LeafErrors::cover(const Leaf& leaf) {
  for_squared_distances(leaf, [&](int i, Floats squared) {
    float* const nearest = &nearest_[i - span_.begin];
    store(nearest, min(load(nearest), squared));
  });
}

Floats LeafErrors::weighted_error(int i, Floats squared) const {
  const Floats distance = sqrt(squared);
  const Floats tail =
      min(max(distance - splat(rules_.tail_start), splat(0.f)), splat(rules_.tail_length));
  const Floats error = distance + splat(rules_.tail_slope) * tail;
  return keep(first(span_.end - i), load(&samples_.weight[i]) * error);
}

float LeafErrors::missed() const {
  Floats total{};
  for (int i = span_.begin; i < span_.end; i += kLanes) {
    total = total + weighted_error(i, load(&nearest_[i - span_.begin]));
  }
  return sum(total);
}

float LeafErrors::missed(const Leaf& leaf) const {
  Floats total{};
  for_squared_distances(leaf, [&](int i, Floats squared) {
    total = total + weighted_error(i, min(squared, load(&nearest_[i - span_.begin])));
  });
  return sum(total);
}

float LeafErrors::fill_error(float distance) const {
  return distance + rules_.fill_tail_slope * max(distance - rules_.fill_tail_start, 0.f);
}

// The samples are dropped onto the patch, in bins of one voxel. A distance transform over the bins
// then gives the distance to them from everywhere on it.
float LeafErrors::invented_by_patch(const Leaf& leaf, const Column& column) {
  const Patch patch(leaf);
  const int bins = 2 << leaf.level;
  const int stride = bins + 2;
  const float far = 2 * side_of(leaf);
  bins_.assign(size_t(stride * stride), far);
  float* const origin = &bins_[stride + 1];
  const Floats cosine = splat(patch.squared_cosine());
  const Floats middle = splat(side_of(leaf) / 2);
  for (const Span& span : column) {
    for (int i = span.begin; i < span.end; i += kLanes) {
      Floats u, v;
      const Floats residual = patch.residuals(samples_, i, u, v);
      const Floats distance = sqrt(residual * residual * cosine + load(&samples_.spacing[i]));
      u = (u + middle) * splat(1 / kVoxel);
      v = (v + middle) * splat(1 / kVoxel);
      for (int lane = 0; lane < min(kLanes, span.end - i); ++lane) {
        float& bin = origin[min(int(u[lane]), bins - 1) * stride + min(int(v[lane]), bins - 1)];
        bin = min(bin, distance[lane]);
      }
    }
  }
  for (const int direction : {1, -1}) {
    float* row = direction > 0 ? origin : origin + (bins - 1) * (stride + 1);
    for (int i = 0; i < bins; ++i, row += direction * stride) {
      float last = far;
      for (int j = 0; j < bins; ++j) {
        float* const bin = row + direction * j;
        const float* const before = bin - direction * stride;
        const float from_row =
            min(before[0] + kStraightStep, min(before[-1], before[1]) + kDiagonalStep);
        last = min(min(*bin, from_row), last + kStraightStep);
        *bin = last;
      }
    }
  }
  float total = 0;
  float worst = 0;
  for (int i = 0; i < bins; ++i) {
    for (int j = 0; j < bins; ++j) {
      total += fill_error(origin[i * stride + j]);
      worst = max(worst, origin[i * stride + j]);
    }
  }
  const float limit = leaf.shape == 2 ? rules_.widest_level_fill : rules_.widest_upright_fill;
  return worst > limit ? kInfinity : total / float(bins * bins);
}

float LeafErrors::least_invented(const Leaf& leaf, const Column& column) const {
  const int count = column[0].size() + column[1].size() + column[2].size();
  return fill_error(kScatteredGap * side_of(leaf) / std::sqrt(float(count)));
}

float LeafErrors::invented_by_grid(const Leaf& leaf) const {
  const int across = leaf.points_across(rules_.fills);
  Cell points[1 << 3 * (kDensities - 1)];
  fill_leaf(leaf, rules_.fills, points);
  const int count = across * across * across;
  float total = 0;
  for (int number = 0; number < count; ++number) {
    const Cell& units = points[number];
    const Float4 point = Float4{float(units[0]), float(units[1]), float(units[2]), 0} / kCellUnits;
    Floats nearest = splat(kInfinity);
    for (int i = span_.begin; i < span_.end; i += kLanes) {
      const Vectors own{samples_.eight(0, i), samples_.eight(1, i), samples_.eight(2, i)};
      const Floats spread = sqrt(load(&samples_.spread[i])) * splat(kSpreadReach);
      const Floats beyond = max(sqrt((own - point).norm2()) - spread, splat(0.f));
      const Floats squared =
          beyond * beyond + keep(spread > splat(0.f), load(&samples_.spacing[i]));
      nearest = min(nearest, select(first(span_.end - i), squared, splat(kInfinity)));
    }
    const float distance = std::sqrt(least(nearest));
    if (distance > rules_.widest_upright_fill && (count > 1 || leaf.level > 0)) {
      return kInfinity;
    }
    total += fill_error(distance);
  }
  return total / float(count);
}

Patch LeafErrors::refit(Patch patch, const Column& column, float reach) const {
  // One step of weighted least squares, in which a sample's weight falls with its distance.
  Floats w{}, wu{}, wv{}, wr{}, wuu{}, wuv{}, wvv{}, wur{}, wvr{};
  for (const Span& span : column) {
    for (int i = span.begin; i < span.end; i += kLanes) {
      Floats u, v;
      const Floats r = patch.residuals(samples_, i, u, v);
      const Floats closeness = max(splat(1.f) - r * r * splat(1 / (reach * reach)), splat(0.f));
      const Floats weight =
          keep(first(span.end - i), sqrt(load(&samples_.weight[i])) * closeness * closeness);
      w = w + weight;
      wu = wu + weight * u;
      wv = wv + weight * v;
      wr = wr + weight * r;
      wuu = wuu + weight * u * u;
      wuv = wuv + weight * u * v;
      wvv = wvv + weight * v * v;
      wur = wur + weight * u * r;
      wvr = wvr + weight * v * r;
    }
  }
  const Float4 firsts = sums(wu, wv, wr, w);
  if (!(firsts[3] > 0)) {
    return patch;
  }
  const Float4 mean = firsts / firsts[3];
  patch.height += mean[2];
  // The damping leaves a slope as it is where the samples do not spread along it.
  constexpr float kDamping = 0.01f;
  const Float4 seconds = sums(wuu, wvv, wur, wvr) / firsts[3];
  const float uu = seconds[0] - mean[0] * mean[0] + kDamping;
  const float vv = seconds[1] - mean[1] * mean[1] + kDamping;
  const float uv = sum(wuv) / firsts[3] - mean[0] * mean[1];
  const float ur = seconds[2] - mean[0] * mean[2];
  const float vr = seconds[3] - mean[1] * mean[2];
  const float determinant = max(uu * vv - uv * uv, kDamping * kDamping);
  const float changes[2] = {(ur * vv - vr * uv) / determinant, (vr * uu - ur * uv) / determinant};
  for (int i = 0; i < 2; ++i) {
    patch.slopes[i] += changes[i];
    patch.height -= changes[i] * mean[i];
  }
  return patch;
}

int LeafErrors::flattest_axis(Float4 centroid) const {
  Floats xx{}, yy{}, zz{}, xy{}, yz{}, zx{};
  for (int i = span_.begin; i < span_.end; i += kLanes) {
    const Vectors d =
        Vectors{samples_.eight(0, i), samples_.eight(1, i), samples_.eight(2, i)} - centroid;
    const Floats w = keep(first(span_.end - i), load(&samples_.weight[i]));
    xx = xx + w * d.x * d.x;
    yy = yy + w * d.y * d.y;
    zz = zz + w * d.z * d.z;
    xy = xy + w * d.x * d.y;
    yz = yz + w * d.y * d.z;
    zx = zx + w * d.z * d.x;
  }
  // The largest minor of the covariance belongs to the largest part of the normal.
  const Float4 minors =
      sums(yy, zz, xx, xx) * sums(zz, xx, yy, xx) - sums(yz, zx, xy, xx) * sums(yz, zx, xy, xx);
  const int upright = minors[1] > minors[0];
  return minors[2] >= minors[upright] ? 2 : upright;
}

}  // namespace pcsimp
