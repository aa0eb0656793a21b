// How a GainTree grows and is pruned.
#include "simplify/gain_tree.hpp"

#include <stdexcept>
#include <utility>

#include "common/parallel.hpp"

namespace pcsimp {
namespace {

// A part of this many points stays in the cache while it is split, and fills its bundles.
constexpr int kPartPoints = 8192;
// Even a useless split ranks this high, so that there is room below it for its descendants.
constexpr uint32_t kLowestRank = 1 << 24;
// 2-means creeps towards the widest gap between members. Longer steps get there in fewer.
constexpr float kStretch = 1.6f;

// The heavier of two members is nearer their centre. Equal ones take turns, since always taking the
// first would shift the sparse parts of a cloud towards one corner.
int one_of_two(const MemberList& list, int place) {
  const int first = list.order[place];
  const int second = list.order[place + 1];
  const float lead = list.members[first][3] - list.members[second][3];
  return lead > 0 || (lead == 0 && place % 2) ? first : second;
}

// Writes where runs start among these points, and returns how many there are. One starts at every
// `longest` points, and at each that shares at most `run_bits` with the one before.
int list_runs(const int16_t* shared_bits, Span points, int run_bits, int longest, int32_t* starts) {
  int32_t phases[kLanes];
  for (int lane = 0, phase = 0; lane < kLanes; ++lane) {
    phases[lane] = phase;
    phase = phase + 1 < longest ? phase + 1 : 0;
  }
  Ints phase = load(phases);
  const Ints advance = splat(kLanes % longest);
  int runs = 0;
  for (int i = points.begin; i < points.end; i += kLanes) {
    const Ints is_start = (load(shared_bits + i) <= splat(run_bits)) | (phase < splat(1));
    const unsigned chosen = bits(is_start & first(points.end - i));
    pack(starts + runs, lane_numbers() + splat(i), chosen);
    runs += count(chosen);
    phase = phase + advance;
    phase = select(phase < splat(longest), phase, phase - splat(longest));
  }
  return runs;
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
  int members = 0;
  for (const auto [points, longest_run] : part.roots) {
    const int first = members;
    members += list_runs(cloud_.shared_bits.data(), points, run_bits_, longest_run, runs + first);
    part.groups.push_back({{first, members}, UINT32_MAX, 0, 0, 0});
  }
  runs[members] = part.points.end;

  part.groups.reserve(members);  // That is usually enough.
  part.list.reset(members);
  Float4* const list = part.list.members.data();
  const Coordinates points = cloud_.points.view();
  const auto [by_probe, probe_of, importance] = weights_;
  for (ptrdiff_t member = 0; member < members; ++member) {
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
    groups[number].rank = can_split ? groups[number].rank : 0;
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
        const int steps = bundle.length() > 2 ? steps_ : 0;  // Two members part in only one way.
        for (int step = 0; step < steps; ++step) {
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
      // This lists those that are to be split, without a branch.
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
  std::vector<Rank> ranks;  // of the groups that were split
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

  // A walk down from the roots finds the leaves. It writes to both lists at each group, and
  // lengthens only the right one, since a branch would be mispredicted half of the time.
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

}  // namespace pcsimp
