#include "gain_tree.hpp"

#include <utility>

#include "lloyd.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

// A part of this many points stays in the nearest cache while it is split.
constexpr int kPartPoints = 1024;
constexpr float kHighestGain = 1e37f;
// Even a useless split ranks this high, so that there is room below it for its descendants.
constexpr uint32_t kLowestRank = 1 << 24;
// A group whose radius is this many gaps is sure to have one.
constexpr float kSureGap = 1.5f;
// A candidate that would leave a gap costs at least this, and so comes after all that would not.
constexpr float kGapCost = 1e25f;

Float4 vector_of(const float* values) { return Float4{values[0], values[1], values[2], 0}; }

// Of up to eight members near the centre, the one that stands best for the others.
int medoid(Weighted m, Span span, Float4 centre, const Choice& choice, float gap) {
  if (span.size() <= 2) {
    return m.weight[span.begin] < m.weight[span.end - 1] ? span.end - 1 : span.begin;
  }
  Vectors candidates = m.points.eight(span.begin);
  Ints members = lane_numbers() + splat(span.begin);
  if (span.size() > kLanes) {
    members = Nearest(m.points, span, centre).member;
    float x[kLanes], y[kLanes], z[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      Coordinates{x, y, z}.set(lane, m.points.at(members[lane]));
    }
    candidates = {load(x), load(y), load(z)};
  }
  Floats total{}, off_plane{}, farthest{};
  for (int i = span.begin; i < span.end; ++i) {
    const float* const normal = choice.normals + 3 * size_t(choice.probe_of[m.place[i]]);
    const Vectors d{candidates.x - splat(m.points.x[i]), candidates.y - splat(m.points.y[i]),
                    candidates.z - splat(m.points.z[i])};
    const Floats distance = sqrt(d.norm2());
    total = total + splat(m.weight[i]) * distance;
    farthest = max(farthest, distance);
    off_plane =
        off_plane + abs(d.x * splat(normal[0]) + d.y * splat(normal[1]) + d.z * splat(normal[2]));
  }
  const Floats past_gap = max(farthest - splat(gap), splat(0.f));
  const Floats cost =
      select(past_gap > splat(0.f), splat(kGapCost) * (splat(1.f) + past_gap / splat(gap)),
             total + splat(choice.plane) * off_plane);
  return min(members[least_lane(select(first(span.size()), cost, splat(kInfinity)))], span.end - 1);
}

}  // namespace

std::vector<Span> first_groups(const Cloud& cloud, float voxel, float usual, float most) {
  // On a surface, the groups go as the gain to the power of two thirds.
  const float most_gain = usual * most * std::sqrt(most);
  std::vector<Span> roots;
  for (const int number : cloud.largest_boxes([&](const Box& box) {
         const float squared_width = norm2(box.hi - box.lo) / 2;
         return float(box.size()) <= most ||
                (squared_width <= most * voxel * voxel &&
                 float(box.size()) * std::sqrt(squared_width) <= most_gain);
       })) {
    roots.push_back({cloud.boxes[number].begin, cloud.boxes[number].end});
  }
  return roots;
}

GainTree::GainTree(const Cloud& cloud, const float* weights, const std::vector<Span>& roots,
                   Gain gain, int threads)
    : cloud_(cloud),
      weights_(weights),
      gain_(gain),
      threads_(threads_for(2L * cloud.size, threads)) {
  for (const Span& root : roots) {
    if (parts_.empty() || parts_.back().points.size() >= kPartPoints) {
      parts_.push_back({{root.begin, root.begin}, {}, 0, {}});
    }
    Part& part = parts_.back();
    const Span span{root.begin - part.points.begin, root.end - part.points.begin};
    part.groups.push_back({{}, {}, span, UINT32_MAX, 0});
    part.points.end = root.end;
    ++part.roots;
  }
  // Whole vectors are read and written, so each part has one to spare after it.
  members_.reserve(cloud.size + parts_.size() * kLanes);
  for (size_t number = 0; number < parts_.size(); ++number) {
    parts_[number].members = members_.view().from(parts_[number].points.begin + number * kLanes);
  }
}

void GainTree::start(Part& part) const {
  const Weighted m = part.members;
  const auto [begin, end] = part.points;
  std::copy(&cloud_.points.x[begin], &cloud_.points.x[end], m.points.x);
  std::copy(&cloud_.points.y[begin], &cloud_.points.y[end], m.points.y);
  std::copy(&cloud_.points.z[begin], &cloud_.points.z[end], m.points.z);
  std::copy(weights_ + begin, weights_ + end, m.weight);
  std::iota(m.place, m.place + (end - begin) + kLanes, begin);
  m.points.set(end - begin, Vectors{});
  store(m.weight + (end - begin), Floats{});
  measure(part, 0);
}

// The part of the gain that comes from members far from the group's central point.
float GainTree::gain_from_gaps(Coordinates points, Span span, Float4 centre) const {
  const Nearest nearest(points, span, centre);
  if (!bits(nearest.farthest > splat(gain_.tail_start * gain_.tail_start / 2))) {
    return 0;
  }
  const Float4 central = points.at(nearest.best());
  Floats past{}, farthest{};
  for (int i = span.begin; i < span.end; i += kLanes) {
    const Floats d = keep(first(span.end - i), sqrt((points.eight(i) - central).norm2()));
    past = past + max(d - splat(gain_.tail_start), splat(0.f));
    farthest = max(farthest, d);
  }
  const float widest = greatest(farthest);
  return widest > gain_.gap ? kAboveAnyGain * widest / gain_.gap : gain_.tail * sum(past);
}

// Gives the groups from `first` on their centres, axes and ranks, eight at a time.
void GainTree::measure(Part& part, size_t first) const {
  const Weighted m = part.members;
  for (Group *next = part.groups.data() + first, *end = part.groups.data() + part.groups.size();
       next < end;) {
    Group* groups[kLanes];
    Moments moments[kLanes];
    float sizes[kLanes], weights[kLanes];
    int lanes = 0;
    for (; lanes < kLanes && next < end; ++next) {
      if (next->span.size() == 1) {
        const Float4 point = m.points.at(next->span.begin);
        std::memcpy(next->centre, &point, sizeof next->centre);
        next->rank = 0;
        continue;
      }
      groups[lanes] = next;
      moments[lanes] = Moments(m.points, m.weight, next->span);
      sizes[lanes] = float(next->span.size());
      weights[lanes] = moments[lanes].weight;
      ++lanes;
    }
    for (int lane = lanes; lane < kLanes; ++lane) {
      moments[lane] = Moments{};
      sizes[lane] = 0;
      weights[lane] = 0;
    }

    const Shapes shapes(moments, load(sizes));
    const Floats radius = sqrt(shapes.scatter / load(weights));
    const Floats nearer = load(weights) * (splat(1.f) - sqrt(splat(1.f) - shapes.removed));
    const Floats flatter = splat(gain_.thickness) * load(sizes) * sqrt(shapes.flatness);
    const Ints has_gap = radius > splat(kSureGap * gain_.gap);
    const Floats gains =
        keep(shapes.scatter > splat(Shapes::kLeastScatter),
             radius * select(has_gap, splat(kAboveAnyGain / gain_.gap), nearer + flatter));
    for (int lane = 0; lane < lanes; ++lane) {
      Group& group = *groups[lane];
      float gain = gains[lane];
      if (!has_gap[lane]) {
        gain += gain_from_gaps(m.points, group.span, moments[lane].centre);
      }
      gain = gain > 0 ? min(gain, kHighestGain) : 0;
      std::memcpy(group.centre, &moments[lane].centre, sizeof group.centre);
      group.axis[0] = shapes.axis.x[lane];
      group.axis[1] = shapes.axis.y[lane];
      group.axis[2] = shapes.axis.z[lane];
      group.rank = min(max(load_as<Rank>(&gain), kLowestRank), group.rank);
    }
  }
}

int GainTree::split(float threshold) {
  const Rank lowest = max(load_as<Rank>(&threshold), Rank(1));
  struct Scratch {
    WeightedPoints spare;
    std::vector<int> chosen;
  };
  for_tasks_with<Scratch>(int(parts_.size()), threads_, [&](int task, Scratch& scratch) {
    Part part = std::move(parts_[task]);  // Neighbours in the vector share cache lines.
    if (!is_started_) {
      start(part);
    }
    scratch.spare.reserve(part.points.size() + kLanes);
    // The groups of one generation do not depend on each other, so the processor overlaps them.
    for (size_t first = 0, end; first < (end = part.groups.size()); first = end) {
      scratch.chosen.resize(end - first);
      int count = 0;
      for (size_t number = first; number < end; ++number) {
        scratch.chosen[count] = int(number);
        count += (part.groups[number].rank >= lowest) & !part.groups[number].children;
      }
      part.groups.resize(end + 2 * count);
      for (int i = 0; i < count; ++i) {
        Group& group = part.groups[scratch.chosen[i]];
        const int middle = bisect(part.members, group.span, vector_of(group.centre),
                                  vector_of(group.axis), scratch.spare.view());
        group.children = int(end) + 2 * i;
        part.groups[group.children] = {{}, {}, {group.span.begin, middle}, group.rank - 1, 0};
        part.groups[group.children + 1] = {{}, {}, {middle, group.span.end}, group.rank - 1, 0};
      }
      measure(part, end);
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

// Returns how many groups each part is left with.
std::vector<int> GainTree::undo_worst_splits(int count) {
  std::vector<Rank> ranks;
  std::vector<int> counts;
  int surplus = -count;
  for (const Part& part : parts_) {
    counts.push_back(part.count());
    surplus += part.count();
    size_t size = ranks.size();
    ranks.resize(size + part.count() - part.roots + 1);
    for (const Group& group : part.groups) {
      ranks[size] = group.rank;
      size += group.children != 0;
    }
    ranks.pop_back();
  }
  if (!is_started_ || surplus < 0 || surplus > int(ranks.size())) {
    throw std::invalid_argument("the groups cannot be brought to that count");
  }
  if (surplus == 0) {
    return counts;
  }
  std::nth_element(ranks.begin(), ranks.begin() + surplus - 1, ranks.end());
  const Rank cutoff = ranks[surplus - 1];
  int ties = int(std::count(ranks.begin(), ranks.begin() + surplus, cutoff));
  for (size_t number = 0; number < parts_.size(); ++number) {
    for (Group& group : parts_[number].groups) {
      if (group.rank <= cutoff && group.children && (group.rank < cutoff || ties-- > 0)) {
        group.children = 0;
        --counts[number];
      }
    }
  }
  return counts;
}

void GainTree::choose(int count, const Choice& choice, int32_t* kept, int32_t* group_of) {
  std::vector<int> starts = undo_worst_splits(count);
  for (int total = 0, part = 0; part < int(starts.size()); ++part) {
    total += std::exchange(starts[part], total);
  }
  struct Scratch {
    Batch batch;
    std::vector<int> stack, leaves;
  };
  for_tasks_with<Scratch>(int(parts_.size()), threads_, [&](int task, Scratch& scratch) {
    const Part& part = parts_[task];
    int out = starts[task];
    int begin = 0;
    const auto finish_batch = [&](int end) {
      scratch.batch.finish(part.members.from(begin), choice.steps,
                           [&](Weighted m, Span span, Float4 centre) {
                             kept[out] = m.place[medoid(m, span, centre, choice, gain_.gap)];
                             for (int i = span.begin; i < span.end; ++i) {
                               group_of[m.place[i]] = out;
                             }
                             ++out;
                           });
      begin = end;
    };
    for (int root = 0; root < part.roots; ++root) {
      scratch.leaves.clear();
      for_leaves(
          root, scratch.stack, [&](int number) { return part.groups[number].children; },
          [&](int leaf) { scratch.leaves.push_back(leaf); });
      // A root's groups stay in one batch if they fit.
      if (scratch.batch.groups() + int(scratch.leaves.size()) > choice.batch) {
        finish_batch(part.groups[root].span.begin);
      }
      for (const int leaf : scratch.leaves) {
        const Group& group = part.groups[leaf];
        if (scratch.batch.groups() >= 2 * choice.batch) {
          finish_batch(group.span.begin);
        }
        scratch.batch.add(vector_of(group.centre), group.span.size());
      }
    }
    finish_batch(part.points.size());
  });
}

}  // namespace pcsimp
