// Groups of weighted points, laid out so that a loop over one group's members works on up to eight
// groups at once, one in each lane of a vector. A large group is dealt over all eight lanes
// instead. What a group gets depends on its own members alone, and not on the others in its bundle.
#pragma once
#include <algorithm>
#include <numeric>
#include <vector>

#include "common/buffer.hpp"

namespace pcsimp {

// A group with more members than this gets a bundle to itself.
constexpr int kMostInALane = 128;

// The members of some groups. A member is x, y, z and weight. Each group is a span of `order`,
// which holds the members' numbers, so that splitting a group moves only those.
struct MemberList {
  Buffer<Float4> members;
  Buffer<int32_t> order;

  // Makes room for so many members, and lists them in turn.
  void reset(int size) {
    members.reserve(size);
    order.reserve(size + kMostInALane);
    std::iota(order.data(), order.data() + size, 0);
    // A lane reads on past its group's end for as long as the largest group of its bundle lasts.
    std::fill_n(order.data() + size, kMostInALane, 0);
  }

  // The points of the members at these places in the order.
  Vectors points_at(Ints places) const {
    const auto [x, y, z, weight] =
        transposed([&](int lane) { return members[order[places[lane]]]; });
    return {x, y, z};
  }
};

class Bundle {
 public:
  // One member in each lane. A lane that has run out repeats its last member, with no weight.
  struct Step {
    Vectors point;
    Floats weight;
  };

  // Takes one large group, or up to eight that fit in a lane.
  void load(const MemberList& list, const Span* spans, int groups, bool is_dealt) {
    const Float4* const members = list.members.data();
    const int32_t* order = list.order.data();
    groups_ = groups;
    is_dealt_ = is_dealt;
    int32_t begins[kLanes], ends[kLanes];
    int longest = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const Span span = spans[min(lane, groups - 1)];
      begins[lane] = span.begin;
      ends[lane] = span.end;
      longest = max(longest, span.size());
    }
    begins_ = pcsimp::load(begins);
    ends_ = pcsimp::load(ends);
    length_ = is_dealt ? (longest + kLanes - 1) / kLanes : longest;
    if (steps_.size() < size_t(length_)) {
      steps_.resize(length_);
    }
    for (int lane = 0; is_dealt && lane < kLanes; ++lane) {
      begins[lane] += lane;
    }
    firsts_ = pcsimp::load(begins);

    // Only a dealt group can leave a lane empty from the first step.
    Vectors last = is_dealt ? list.points_at(ends_ - splat(1)) : Vectors{};
    const int stride = is_dealt ? kLanes : 1;
    const Ints limits = ends_;
    Ints places = firsts_;
    for (Step *step = steps_.data(), *stop = step + length_; step < stop; ++step) {
      const auto [x, y, z, weight] =
          transposed([&](int lane) { return members[order[begins[lane]]]; });
      const Ints is_live = places < limits;
      last = select(is_live, Vectors{x, y, z}, last);
      *step = {last, keep(is_live, weight)};
      places = places + splat(stride);
      order += stride;
    }
  }

  int groups() const { return groups_; }
  bool is_dealt() const { return is_dealt_; }
  Floats sizes() const { return to_floats(ends_ - begins_); }
  int length() const { return length_; }
  const Step& operator[](int step) const { return steps_[step]; }
  const Step* begin() const { return steps_.data(); }
  const Step* end() const { return steps_.data() + length_; }

  // Where in the order each lane's member of these steps is.
  Ints places(Ints steps) const {
    return min(firsts_ + (is_dealt_ ? steps * splat(kLanes) : steps), ends_ - splat(1));
  }
  // The member in the middle of each group.
  Ints middles() const { return begins_ + halved(ends_ - begins_); }

  // These turn what each lane has found into what its whole group has.
  Floats total(Floats v) const { return is_dealt_ ? splat(sum(v)) : v; }
  Vectors total(const Vectors& v) const { return {total(v.x), total(v.y), total(v.z)}; }
  Floats largest(Floats v) const { return is_dealt_ ? splat(greatest(v)) : v; }
  Ints where_least(Floats v, Ints places) const {
    return is_dealt_ ? splat(places[least_lane(v)]) : places;
  }

 private:
  std::vector<Step> steps_;
  Ints begins_, ends_, firsts_;
  int groups_, length_;
  bool is_dealt_;
};

// Sorts groups by size, so that those in one bundle end at about the same step.
class Bundler {
 public:
  // Calls visit(bundle, numbers) until each of the groups has been in a bundle. span_of(number)
  // gives a group's members, and numbers[lane] says which group a lane holds.
  template <class SpanOf, class Visit>
  void each(const MemberList& list, const std::vector<int>& groups, SpanOf span_of, Visit visit) {
    const auto size_class = [&](int group) { return min(span_of(group).size(), kMostInALane + 1); };
    int starts[kMostInALane + 2] = {};
    for (const int group : groups) {
      ++starts[size_class(group)];
    }
    std::exclusive_scan(std::begin(starts), std::end(starts), starts, 0);
    const int small_groups = starts[kMostInALane + 1];
    sorted_.resize(groups.size());
    for (const int group : groups) {
      sorted_[starts[size_class(group)]++] = group;
    }
    for (int next = 0; next < int(groups.size()); next += bundle_.groups()) {
      const bool is_dealt = next >= small_groups;
      // The bundle that is not full takes the smallest groups.
      const int count = is_dealt ? 1 : (small_groups - next - 1) % kLanes + 1;
      Span spans[kLanes];
      for (int lane = 0; lane < count; ++lane) {
        spans[lane] = span_of(sorted_[next + lane]);
      }
      bundle_.load(list, spans, count, is_dealt);
      visit(bundle_, &sorted_[next]);
    }
  }

 private:
  Bundle bundle_;
  std::vector<int> sorted_;
};

}  // namespace pcsimp
