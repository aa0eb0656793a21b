// The steps by which a group of weighted points is measured and cut in two.
#pragma once
#include "members.hpp"

namespace pcsimp {

// A group's weighted centre, and its scatter matrix about that centre.
struct Moments {
  Float4 centre;
  float weight;
  Float4 diagonal;  // xx, yy, zz
  Float4 off;       // xy, yz, zx

  Moments() = default;
  // The sums are taken about a member, so that float32 loses nothing to a far origin.
  Moments(Coordinates points, const float* weights, Span span) {
    const Float4 reference = points.at((span.begin + span.end) / 2);
    Floats total{}, x{}, y{}, z{}, xx{}, yy{}, zz{}, xy{}, yz{}, zx{};
    for (int i = span.begin; i < span.end; i += kLanes) {
      const Vectors d = points.eight(i) - reference;
      const Floats w = keep(first(span.end - i), load(weights + i));
      const Vectors weighted{w * d.x, w * d.y, w * d.z};
      total = total + w;
      x = x + weighted.x;
      y = y + weighted.y;
      z = z + weighted.z;
      xx = xx + weighted.x * d.x;
      yy = yy + weighted.y * d.y;
      zz = zz + weighted.z * d.z;
      xy = xy + weighted.x * d.y;
      yz = yz + weighted.y * d.z;
      zx = zx + weighted.z * d.x;
    }
    const Float4 moment = sums(x, y, z, total);
    weight = moment[3];
    const Float4 mean = moment / weight;
    centre = reference + mean;
    centre[3] = 0;
    diagonal = sums(xx, yy, zz, total) - moment * mean;
    off = sums(xy, yz, zx, total) - moment * Float4{mean[1], mean[2], mean[0], mean[3]};
  }
};

// The shapes of eight groups at once, one in each lane.
struct Shapes {
  static constexpr float kLeastScatter = 1e-30f;

  Floats scatter;   // the weighted sum of squared distances from the centre
  Vectors axis;     // along the greatest spread, of no particular length
  Floats removed;   // the share of the scatter that a cut across that axis removes
  Floats flatness;  // about the share of the scatter that lies along the normal

  Shapes(const Moments* groups, Floats sizes) {
    const auto gather = [&](auto value_of) {
      float values[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        values[lane] = value_of(groups[lane]);
      }
      return load(values);
    };
    Floats diagonal[3], off[3];
    for (int i = 0; i < 3; ++i) {
      diagonal[i] = gather([&](const Moments& group) { return group.diagonal[i]; });
      off[i] = gather([&](const Moments& group) { return group.off[i]; });
    }
    scatter = diagonal[0] + diagonal[1] + diagonal[2];
    const Floats xx = diagonal[0] / scatter, yy = diagonal[1] / scatter, zz = diagonal[2] / scatter;
    const Floats xy = off[0] / scatter, yz = off[1] / scatter, zx = off[2] / scatter;
    const auto times = [&](const Vectors& v) {
      return Vectors{xx * v.x + xy * v.y + zx * v.z, xy * v.x + yy * v.y + yz * v.z,
                     zx * v.x + yz * v.y + zz * v.z};
    };

    // Two steps of power iteration, from the matrix's largest row.
    const Ints is_y = yy > xx;
    const Ints is_z = zz > max(yy, xx);
    const auto pick = [&](Floats x, Floats y, Floats z) {
      return select(is_z, z, select(is_y, y, x));
    };
    const Vectors rough = times({pick(xx, xy, zx), pick(xy, yy, yz), pick(zx, yz, zz)});
    axis = times(rough);

    // Halving n evenly spaced points removes this share of their variance along the axis.
    const Floats share = splat(0.75f) * sizes * sizes / (sizes * sizes - splat(1.f));
    const Floats along = rough.x * axis.x + rough.y * axis.y + rough.z * axis.z;
    removed = min(share * along / rough.norm2(), splat(1.f));

    // The determinant over the sum of the minors is near the least eigenvalue.
    const Floats minor = yy * zz - yz * yz;
    const Floats determinant = xx * minor + xy * (yz * zx - xy * zz) + zx * (xy * yz - yy * zx);
    const Floats minors = minor + xx * (yy + zz) - xy * xy - zx * zx;
    flatness = max(determinant, splat(0.f)) / max(minors, splat(1e-3f));
  }
};

// Moves the members beyond the plane to the end, and returns where they start. Both sides keep
// their order. `spare` needs room for the members and one more vector.
inline int partition(Weighted m, Span span, Float4 through, Float4 axis, Weighted spare) {
  const auto is_beyond = [&](const Vectors& p) {
    return bits((p - through).dot(axis) > splat(0.f));
  };
  if (span.size() <= kLanes) {
    // The lanes past the end count as beyond, which leaves them where they are.
    const Vectors p = m.points.eight(span.begin);
    const unsigned before = ~is_beyond(p) & ((1u << span.size()) - 1);
    const Order order(before);
    m.points.set(span.begin, Vectors{order(p.x), order(p.y), order(p.z)});
    store(m.weight + span.begin, order(load(m.weight + span.begin)));
    store(m.place + span.begin, order(load(m.place + span.begin)));
    return span.begin + count(before);
  }
  const auto copy = [](Weighted to, int j, Weighted from, int i) {
    to.points.set(j, from.points.eight(i));
    store(to.weight + j, load(from.weight + i));
    store(to.place + j, load(from.place + i));
  };
  const int saved = span.size() + kLanes;
  copy(spare, saved, m, span.end);  // Whole vectors are written, past the end too.
  int near = span.begin;
  int far = 0;
  for (int i = span.begin; i < span.end; i += kLanes) {
    const Vectors p = m.points.eight(i);
    const Floats w = load(m.weight + i);
    const Ints place = load(m.place + i);
    const unsigned live = bits(first(span.end - i));
    const auto put = [&](Weighted to, int& j, unsigned chosen) {
      const Order order(chosen);
      to.points.set(j, Vectors{order(p.x), order(p.y), order(p.z)});
      store(to.weight + j, order(w));
      store(to.place + j, order(place));
      j += count(chosen);
    };
    const unsigned beyond = is_beyond(p) & live;
    put(m, near, live & ~beyond);
    put(spare, far, beyond);
  }
  for (int i = 0; i < far; i += kLanes) {
    copy(m, near + i, spare, i);
  }
  copy(m, span.end, spare, saved);
  return near;
}

// Cuts through the centre across the axis, moves the cut by one step of 2-means, and returns where
// the second half starts.
inline int bisect(Weighted m, Span span, Float4 centre, Float4 axis, Weighted spare) {
  if (span.size() == 2) {
    return span.begin + 1;
  }
  Floats x{}, y{}, z{}, beyond{}, all{};
  for (int i = span.begin; i < span.end; i += kLanes) {
    const Vectors d = m.points.eight(i) - centre;
    const Floats live = keep(first(span.end - i), load(m.weight + i));
    const Floats w = keep(d.dot(axis) > splat(0.f), live);
    x = x + w * d.x;
    y = y + w * d.y;
    z = z + w * d.z;
    beyond = beyond + w;
    all = all + live;
  }
  const Float4 pull = sums(x, y, z, beyond);
  const float before = sum(all) - pull[3];
  int middle = span.begin;
  if (pull[3] > 0 && before > 0) {
    const Float4 through = centre + pull * (0.5f / pull[3] - 0.5f / before);
    middle = partition(m, span, through, pull / pull[3], spare);
  }
  // Distinct positions can coincide in float32. They are still in Morton order.
  return middle == span.begin || middle == span.end ? (span.begin + span.end) / 2 : middle;
}

// For each lane, the member nearest `centre` among those that fall in that lane.
struct Nearest {
  Floats distance = splat(kInfinity);  // squared
  Floats farthest{};
  Ints member;

  Nearest(Coordinates points, Span span, Float4 centre) : member(splat(span.begin)) {
    for (int i = span.begin; i < span.end; i += kLanes) {
      const Floats d = (points.eight(i) - centre).norm2();
      const Ints live = first(span.end - i);
      const Ints nearer = (d < distance) & live;
      member = select(nearer, lane_numbers() + splat(i), member);
      distance = select(nearer, d, distance);
      farthest = max(farthest, keep(live, d));
    }
  }
  int best() const { return member[least_lane(distance)]; }
};

}  // namespace pcsimp
