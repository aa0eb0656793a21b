#include "gain_tree.hpp"

#include <stdexcept>
#include <utility>

#include "parallel.hpp"

namespace pcsimp {
namespace {

// A part of this many points stays in the cache while it is split, and fills its bundles.
constexpr int kPartPoints = 4096;
constexpr float kHighestGain = 1e37f;
// Even a useless split ranks this high, so that there is room below it for its descendants.
constexpr uint32_t kLowestRank = 1 << 24;
// 2-means creeps towards the widest gap between members. Longer steps get there in fewer.
constexpr float kStretch = 1.6f;
// A candidate that would leave a gap costs at least this, and so comes after all that would not.
constexpr float kGapCost = 1e25f;

Floats gains_of(const Bundle& bundle, const Moments& moments, const Shapes& shapes,
                const Vectors& central, const Gain& rules) {
  const Floats tail_start = splat(rules.tail_start);
  Floats past{}, farthest{};
  for (const auto& [point, weight] : bundle) {
    const Floats distance = sqrt((point - central).norm2());
    past = past + weight * max(distance - tail_start, splat(0.f));
    farthest = max(farthest, distance);
  }
  const Floats nearer = splat(1.f) - sqrt(splat(1.f) - shapes.removed);
  const Floats share = nearer + splat(rules.width) + splat(rules.breadth) * sqrt(shapes.breadth) +
                       splat(rules.thickness) * sqrt(shapes.thickness);
  const Floats radius = sqrt(shapes.scatter / moments.weight);
  const Floats gain =
      keep(shapes.scatter > splat(Shapes::kLeastScatter), moments.weight * radius * share) +
      splat(rules.tail) * bundle.total(past);
  const Floats widest = bundle.largest(farthest) / splat(rules.gap);
  const Floats gains = select(widest > splat(1.f), splat(kAboveAnyGain) * widest, gain);
  return keep(gains > splat(0.f), min(gains, splat(kHighestGain)));
}

// The heavier of two members is nearer their centre. Equal ones take turns, since always taking the
// first would shift the sparse parts of a cloud towards one corner.
int one_of_two(const MemberList& list, int place) {
  const int first = list.order[place];
  const int second = list.order[place + 1];
  const float lead = list.members[first][3] - list.members[second][3];
  return lead > 0 || (lead == 0 && place % 2) ? first : second;
}

// Returns the rank that is `place` from the lowest.
uint32_t nth_lowest(const std::vector<uint32_t>& ranks, int place) {
  // Counting by the leading bits rules nearly all ranks out without a branch.
  constexpr int kLeadingBits = 12;
  const auto bin_of = [](uint32_t rank) { return rank >> (31 - kLeadingBits); };
  std::vector<int> counts(1 << kLeadingBits);
  for (const uint32_t rank : ranks) {
    ++counts[bin_of(rank)];
  }
  uint32_t bin = 0;
  for (; counts[bin] <= place; ++bin) {
    place -= counts[bin];
  }
  std::vector<uint32_t> close;
  std::copy_if(ranks.begin(), ranks.end(), std::back_inserter(close),
               [&](uint32_t rank) { return bin_of(rank) == bin; });
  std::nth_element(close.begin(), close.begin() + place, close.end());
  return close[place];
}

}  // namespace

GainTree::GainTree(const Cloud& cloud, const Weights& weights, const std::vector<Root>& roots,
                   int run_bits, Gain gain, int steps, int threads)
    : cloud_(cloud),
      weights_(weights),
      run_bits_(run_bits),
      gain_(gain),
      steps_(steps),
      threads_(threads_for(2L * cloud.size, threads)) {
  for (const Root& root : roots) {
    if (parts_.empty() || parts_.back().points.size() >= kPartPoints) {
      parts_.emplace_back().points.begin = root.points.begin;
    }
    parts_.back().roots.push_back(root);
    parts_.back().points.end = root.points.end;
  }
}

// Makes the part's members, and a group for each root.
void GainTree::start(Part& part) const {
  part.runs.reserve(part.points.size() + 1);
  int32_t* const runs = part.runs.data();
  const int16_t* const shared_bits = cloud_.shared_bits.data();
  const int run_bits = run_bits_;
  int members = 0;
  for (const auto [points, longest_run] : part.roots) {
    const int first = members;
    if (longest_run == 1) {
      std::iota(runs + first, runs + first + points.size(), points.begin);
      members += points.size();
    } else {
      for (int i = points.begin, left = 0; i < points.end; ++i, --left) {
        runs[members] = i;
        members += (left == 0) | (shared_bits[i] <= run_bits);
        left = left ? left : longest_run;
      }
    }
    part.groups.push_back({{first, members}, UINT32_MAX, 0, 0, 0});
  }
  runs[members] = part.points.end;

  part.list.reset(members);
  Float4* const list = part.list.members.data();
  const Coordinates points = cloud_.points.view();
  const auto [by_probe, probe_of, importance] = weights_;
  for (int member = 0; member < members; ++member) {
    const int place = middle_of(runs + member);
    float weight = by_probe[probe_of[place]] * float(runs[member + 1] - runs[member]);
    if (importance) {
      weight *= importance[cloud_.index[place]];
    }
    list[member] = Float4{points.x[place], points.y[place], points.z[place], weight};
  }
}

// Ranks the groups from `first` on, and sorts each one's members into its two halves.
void GainTree::measure(Part& part, size_t first, Scratch& scratch) const {
  Group* const groups = part.groups.data();
  int32_t* const order = part.list.order.data();
  scratch.groups.resize(part.groups.size() - first);
  int count = 0;
  for (size_t number = first; number < part.groups.size(); ++number) {
    const bool can_split = groups[number].span.size() > 1;
    scratch.groups[count] = int(number);
    count += can_split;
    groups[number].rank *= can_split;
    groups[number].central = order[groups[number].span.begin];
  }
  scratch.groups.resize(count);

  const auto span_of = [&](int number) { return groups[number].span; };
  scratch.bundler.each(
      part.list, scratch.groups, span_of, [&](const Bundle& bundle, const int* numbers) {
        const Moments moments(part.list, bundle);
        const Shapes shapes(moments, bundle.sizes());
        const Nearest nearest(bundle, moments.centre);
        const Ints centrals = bundle.where_least(nearest.distance, nearest.place);
        const Floats gains =
            gains_of(bundle, moments, shapes, part.list.points_at(centrals), gain_);
        const Ints ranks = max(load_as<Ints>(&gains), splat(int32_t(kLowestRank)));

        Cut cut{moments.centre, shapes.axis};
        for (int step = 0; step < steps_; ++step) {
          cut.improve(bundle, moments.centre, moments.weight, kStretch);
        }
        scratch.partitioner.classify(bundle, cut);
        for (int lane = 0; lane < bundle.groups(); ++lane) {
          Group& group = groups[numbers[lane]];
          group.rank = min(Rank(ranks[lane]), group.rank);
          group.central = group.span.size() == 2 ? one_of_two(part.list, group.span.begin)
                                                 : order[centrals[lane]];
          group.middle = scratch.partitioner.partition(order, group.span, lane);
        }
      });
}

int GainTree::split(float threshold) {
  const Rank lowest = max(load_as<Rank>(&threshold), Rank(1));
  for_tasks_with<Scratch>(int(parts_.size()), threads_, [&](int task, Scratch& scratch) {
    Part part = std::move(parts_[task]);  // Neighbours in the vector share cache lines.
    if (!is_started_) {
      start(part);
      measure(part, 0, scratch);
    }
    // The groups of one generation do not depend on each other, so they are measured together.
    for (size_t first = 0, end; first < (end = part.groups.size()); first = end) {
      scratch.groups.resize(end - first);
      int count = 0;
      for (size_t number = first; number < end; ++number) {
        scratch.groups[count] = int(number);
        count += (part.groups[number].rank >= lowest) & !part.groups[number].children;
      }
      part.groups.resize(end + 2 * count);
      for (int i = 0; i < count; ++i) {
        Group& group = part.groups[scratch.groups[i]];
        group.children = int(end) + 2 * i;
        part.groups[group.children] = {{group.span.begin, group.middle}, group.rank - 1, 0, 0, 0};
        part.groups[group.children + 1] = {{group.middle, group.span.end}, group.rank - 1, 0, 0, 0};
      }
      measure(part, end, scratch);
    }
    parts_[task] = std::move(part);
  });
  is_started_ = true;
  int total = 0;
  for (const Part& part : parts_) {
    total += part.count();
  }
  return total;
}

void GainTree::prune(int count) {
  std::vector<Rank> ranks;
  int surplus = -count;
  for (const Part& part : parts_) {
    surplus += part.count();
    size_t size = ranks.size();
    ranks.resize(size + part.count() - part.roots.size() + 1);
    for (const Group& group : part.groups) {
      ranks[size] = group.rank;
      size += group.children != 0;
    }
    ranks.pop_back();
  }
  if (!is_started_ || surplus < 0 || surplus > int(ranks.size())) {
    throw std::invalid_argument("the groups cannot be brought to that count");
  }
  // The splits below the cutoff are undone, and the first few of those that equal it.
  const Rank cutoff = surplus ? nth_lowest(ranks, surplus - 1) : 0;
  int ties = surplus - int(std::count_if(ranks.begin(), ranks.end(),
                                         [=](Rank rank) { return rank < cutoff; }));

  kept_count_ = 0;
  std::vector<int> queue;
  for (Part& part : parts_) {
    queue.resize(part.groups.size() + 2);
    std::iota(queue.begin(), queue.begin() + part.roots.size(), 0);
    part.leaves.resize(part.count() + 1);
    int leaves = 0;
    for (int next = 0, end = int(part.roots.size()); next < end; ++next) {
      const Group& group = part.groups[queue[next]];
      bool is_leaf = !group.children | (group.rank < cutoff);
      if (group.rank == cutoff && !is_leaf) {
        is_leaf = ties-- > 0;
      }
      part.leaves[leaves] = queue[next];
      leaves += is_leaf;
      queue[end] = group.children;
      queue[end + 1] = group.children + 1;
      end += 2 * !is_leaf;
    }
    part.leaves.resize(leaves);
    part.first_kept = kept_count_;
    kept_count_ += leaves;
  }
}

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
