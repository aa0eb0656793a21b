// The steps by which the groups of a bundle are measured and cut in two. Each value is a vector
// with one lane for each group.
#pragma once
#include "simplify/bundle.hpp"

namespace pcsimp {

// A group's weighted centre, and its scatter matrix about that centre.
struct Moments {
  Vectors centre;
  Floats weight;
  Vectors diagonal;  // xx, yy, zz
  Vectors off;       // xy, yz, zx

  // The sums are taken about a member, so that float32 loses nothing to a far origin.
  Moments(const MemberList& list, const Bundle& bundle) {
    const Vectors reference = list.points_at(bundle.middles());
    Floats total{};
    Vectors firsts{}, squares{}, products{};
    for (const auto& [point, w] : bundle) {
      const Vectors d = point - reference;
      const Vectors weighted = d * w;
      total = total + w;
      firsts = firsts + weighted;
      squares = squares + Vectors{weighted.x * d.x, weighted.y * d.y, weighted.z * d.z};
      products = products + Vectors{weighted.x * d.y, weighted.y * d.z, weighted.z * d.x};
    }
    weight = bundle.total(total);
    const Vectors moment = bundle.total(firsts);
    const Vectors mean = moment / weight;
    centre = reference + mean;
    diagonal =
        bundle.total(squares) - Vectors{moment.x * mean.x, moment.y * mean.y, moment.z * mean.z};
    off = bundle.total(products) - Vectors{moment.x * mean.y, moment.y * mean.z, moment.z * mean.x};
  }
};

struct Shapes {
  static constexpr float kLeastScatter = 1e-30f;

  Floats scatter;    // the weighted sum of squared distances from the centre
  Vectors axis;      // along the greatest spread, of no particular length
  Floats removed;    // the share of the scatter that a cut across that axis removes
  Floats breadth;    // about the share of the scatter that lies off that axis
  Floats thickness;  // about the share of the scatter that lies along the normal

  Shapes(const Moments& moments, Floats sizes) {
    scatter = moments.diagonal.x + moments.diagonal.y + moments.diagonal.z;
    const Vectors diagonal = moments.diagonal / scatter;
    const Vectors off = moments.off / scatter;
    const Floats xx = diagonal.x, yy = diagonal.y, zz = diagonal.z;
    const Floats xy = off.x, yz = off.y, zx = off.z;
    const Vectors rows[3] = {{xx, xy, zx}, {xy, yy, yz}, {zx, yz, zz}};
    const auto times = [&](const Vectors& v) {
      return Vectors{rows[0].dot(v), rows[1].dot(v), rows[2].dot(v)};
    };

    // Two steps of power iteration, from the matrix's largest row.
    const Vectors rough =
        times(select(zz > max(yy, xx), rows[2], select(yy > xx, rows[1], rows[0])));
    axis = times(rough);

    // Halving n evenly spaced points removes this share of their variance along the axis.
    const Floats share = splat(0.75f) * sizes * sizes / (sizes * sizes - splat(1.f));
    removed = min(share * rough.dot(axis) / rough.norm2(), splat(1.f));

    // The sum of the minors is near the middle eigenvalue, and the determinant over it the least.
    const Floats minor = yy * zz - yz * yz;
    const Floats determinant = xx * minor + xy * (yz * zx - xy * zz) + zx * (xy * yz - yy * zx);
    breadth = max(minor + xx * (yy + zz) - xy * xy - zx * zx, splat(0.f));
    thickness = max(determinant, splat(0.f)) / max(breadth, splat(1e-3f));
  }
};

// A plane through a point, across an axis.
struct Cut {
  Vectors through;
  Vectors axis;

  // One step of 2-means: the cut moves to midway between the centres of its two sides. A `stretch`
  // over one moves it farther, where later steps would have taken it.
  void improve(const Bundle& bundle, const Vectors& centre, Floats weight, float stretch) {
    const Floats offset = (through - centre).dot(axis);
    Vectors pull{};
    Floats beyond{};
    for (const auto& [point, w] : bundle) {
      const Vectors d = point - centre;
      const Floats counted = keep(d.dot(axis) > offset, w);
      pull = pull + d * counted;
      beyond = beyond + counted;
    }
    pull = bundle.total(pull);
    beyond = bundle.total(beyond);
    const Floats before = weight - beyond;
    const Ints has_two_sides = (beyond > splat(0.f)) & (before > splat(0.f));
    const Floats half = splat(0.5f * stretch);
    through = select(has_two_sides, centre + pull * (half / beyond - half / before), centre);
    axis = select(has_two_sides, pull / beyond, Vectors{});
  }
};

// Reorders the groups of a bundle, so that the members beyond the cut come last.
class Partitioner {
 public:
  // Finds which side of its group's cut each member is on.
  void classify(const Bundle& bundle, const Cut& cut) {
    const auto is_beyond = [&](int step) {
      return (bundle[step].point - cut.through).dot(cut.axis) > splat(0.f);
    };
    const int length = bundle.length();
    sides_.reserve(length + kLanes);
    int32_t* const sides = sides_.data();
    stride_ = bundle.is_dealt() ? 1 : kLanes;
    if (bundle.is_dealt()) {
      for (int step = 0; step < length; ++step) {
        sides[step] = int32_t(bits(is_beyond(step)));
      }
      return;
    }
    for (int begin = 0; begin < length; begin += kLanes) {
      // A true mask is minus one, so this shifts a bit in for each member, the last one first.
      Ints eight{};
      for (int step = min(begin + kLanes, length); step-- > begin;) {
        eight = eight + eight - is_beyond(step);
      }
      store(sides + begin, eight);
    }
  }

  // Returns where the second half starts. Both halves keep their order.
  int partition(int32_t* order, Span span, int lane) {
    const int middle = span.size() <= kLanes ? partition_few(order, span, lane)
                                             : partition_many(order, span, lane);
    // Distinct positions can coincide in float32. They are still in Morton order.
    return middle == span.begin || middle == span.end ? (span.begin + span.end) / 2 : middle;
  }

 private:
  // One shuffle does it, and leaves the members of the next group where they are.
  int partition_few(int32_t* order, Span span, int lane) const {
    const unsigned before = ((1u << span.size()) - 1) & ~sides_[lane];
    pack(order + span.begin, load(order + span.begin), before);
    return span.begin + count(before);
  }

  int partition_many(int32_t* order, Span span, int lane) {
    spare_.reserve(span.size() + kLanes);
    int32_t* const spare = spare_.data();
    const int32_t* sides = &sides_[lane];
    const int stride = stride_;
    const Ints following = load(order + span.end);  // Whole vectors are written, past the end too.
    int middle = span.begin;
    int beyond = 0;
    for (int i = span.begin; i < span.end; i += kLanes, sides += stride) {
      const Ints members = load(order + i);
      const unsigned live = (1u << min(span.end - i, kLanes)) - 1;
      pack(order + middle, members, live & ~*sides);
      pack(spare + beyond, members, live & *sides);
      middle += count(live & ~*sides);
      beyond += count(live & *sides);
    }
    for (int i = 0; i < beyond; i += kLanes) {
      store(order + middle + i, load(spare + i));
    }
    store(order + span.end, following);
    return middle;
  }

  Buffer<int32_t> sides_;  // a bit for each of eight members of a group
  int stride_;             // from those to the group's next eight
  Buffer<int32_t> spare_;
};

// For each lane, the place in the order of the member nearest the target.
struct Nearest {
  Floats distance = splat(kInfinity);  // squared
  Ints place;

  Nearest(const Bundle& bundle, const Vectors& target) {
    Ints best{};
    Ints step{};
    for (const Bundle::Step& member : bundle) {
      const Floats found = (member.point - target).norm2();
      best = select(found < distance, step, best);
      distance = min(found, distance);
      step = step + splat(1);
    }
    place = bundle.places(best);
  }
};

}  // namespace pcsimp
