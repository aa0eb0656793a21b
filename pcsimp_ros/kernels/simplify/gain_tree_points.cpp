// What the groups of a pruned GainTree give: their points, their sizes and their labels.
#include "simplify/gain_tree.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

// A candidate that would leave a gap costs at least this, and so comes after all that would not.
constexpr float kGapCost = 1e25f;

}  // namespace

void GainTree::central_points(int32_t* kept) const {
  for (const Part& part : parts_) {
    for (const int leaf : part.leaves) {
      *kept++ = part.place_of(part.groups[leaf].central);
    }
  }
}

// Here a lane holds a candidate: the member nearest the central one, of those dealt to that lane.
int GainTree::medoid(const Part& part, const Group& group, const Costs& costs,
                     Bundle& bundle) const {
  const MemberList& list = part.list;
  bundle.load(list, &group.span, 1, true);
  const Ints places = Nearest(bundle, splat(list.members[group.central])).place;
  const Vectors candidates = list.points_at(places);
  Floats total{}, farthest{};
  for (int i = group.span.begin; i < group.span.end; ++i) {
    const Float4& member = list.members[list.order[i]];
    const size_t probe = weights_.probe_of[part.place_of(list.order[i])];
    const float* const normal = costs.normals + 3 * probe;
    const Vectors d = candidates - member;
    const Floats distance = sqrt(d.norm2());
    const Floats off_plane = abs(d.dot({splat(normal[0]), splat(normal[1]), splat(normal[2])}));
    const Floats past = max(distance - splat(gain_.tail_start), splat(0.f));
    const Floats cost = distance + splat(costs.plane) * off_plane + splat(costs.tail) * past;
    total = total + splat(member[3]) * cost;
    farthest = max(farthest, distance);
  }
  const Floats gaps = farthest / splat(gain_.gap);
  total = select(gaps > splat(1.f), splat(kGapCost) * gaps, total);
  return list.order[places[least_lane(total)]];
}

void GainTree::medoids(const Costs& costs, int32_t* kept) const {
  for_tasks_with<Bundle>(int(parts_.size()), threads_, [&](int task, Bundle& bundle) {
    const Part& part = parts_[task];
    int32_t* out = kept + part.first_kept;
    for (const int leaf : part.leaves) {
      const Group& group = part.groups[leaf];
      const bool has_choice = group.span.size() > 2;
      *out++ = part.place_of(has_choice ? medoid(part, group, costs, bundle) : group.central);
    }
  });
}

void GainTree::count_points(int32_t* sizes) const {
  std::vector<int> before;  // the points of the members before each place in the order
  for (const Part& part : parts_) {
    before.resize(part.members() + 1);
    for (int i = 0; i < part.members(); ++i) {
      const int member = part.list.order[i];
      before[i + 1] = before[i] + part.runs[member + 1] - part.runs[member];
    }
    for (const int leaf : part.leaves) {
      *sizes++ = before[part.groups[leaf].span.end] - before[part.groups[leaf].span.begin];
    }
  }
}

void GainTree::spread(const int32_t* by_group, int32_t* by_point) const {
  for_tasks(int(parts_.size()), threads_, [&](int task) {
    const Part& part = parts_[task];
    const int32_t* next = by_group + part.first_kept;
    for (const int leaf : part.leaves) {
      const Span span = part.groups[leaf].span;
      const int32_t value = *next++;
      for (int i = span.begin; i < span.end; ++i) {
        const int member = part.list.order[i];
        const Span run{part.runs[member], part.runs[member + 1]};
        by_point[run.begin] = value;
        if (run.size() > 1) {
          std::fill(by_point + run.begin, by_point + run.end, value);
        }
      }
    }
  });
}

}  // namespace pcsimp
