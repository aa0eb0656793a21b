#include "groups.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

// Of up to eight members near the centre, the one that stands best for the others.
int medoid(Weighted m, int begin, int end, Float4 centre, const Choice& choice) {
  const Nearest nearest(m.points, begin, end, centre);
  if (!choice.normals) {
    return nearest.best();
  }
  float x[kLanes], y[kLanes], z[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    Coordinates{x, y, z}.set(lane, m.points.at(nearest.member[lane]));
  }
  const Vectors candidates{load(x), load(y), load(z)};
  Floats total{}, off_plane{}, farthest{};
  for (int i = begin; i < end; ++i) {
    const float* const normal = choice.normals + 3 * size_t(choice.probe_of[m.place[i]]);
    const Vectors d = candidates - m.points.at(i);
    const Floats distance = sqrt(d.norm2());
    total = total + splat(m.weight[i]) * distance;
    farthest = max(farthest, distance);
    off_plane = off_plane + abs(d.dot(Float4{normal[0], normal[1], normal[2], 0}));
  }
  const Floats past_gap = max(farthest - splat(choice.gap), splat(0.f));
  return nearest
      .member[least_lane(total + splat(choice.plane) * off_plane + splat(1e6f) * past_gap)];
}

// Lloyd's algorithm over a few groups whose members lie side by side.
class Batch {
 public:
  void start() {
    centres_.clear();
    sizes_.clear();
  }
  void add(const Groups::Group& group) {
    centres_.push_back(Float4{group.centre[0], group.centre[1], group.centre[2], 0});
    sizes_.push_back(group.end - group.begin);
  }

  int finish(Weighted m, int n, const Choice& choice, int32_t* places, float* centres) {
    const int k = int(centres_.size());
    labels_.reserve(n);
    proposed_.reserve(n);
    int steps = 0;
    while (k > 1 && steps < choice.steps && step(m, n, steps == 0)) {
      ++steps;
    }
    if (steps) {
      m = regroup(m, n);
    }
    for (int g = 0, begin = 0; g < k; begin += sizes_[g++]) {
      places[g] = m.place[medoid(m, begin, begin + sizes_[g], centres_[g], choice)];
      for (int a = 0; a < 3; ++a) {
        centres[3 * size_t(g) + a] = centres_[g][a];
      }
    }
    return k;
  }

 private:
  // A step that would change nothing, or leave a group empty, is not taken.
  bool step(Weighted m, int n, bool is_first) {
    const int k = int(centres_.size());
    const Float4* const centres = centres_.data();
    int32_t* const proposed = proposed_.data();
    for (int i = 0; i < n; i += kLanes) {
      const Vectors p = m.points.eight(i);
      Floats best = splat(kInfinity);
      Ints nearest = splat(0);
      for (int g = 0; g < k; ++g) {
        const Floats d = (p - centres[g]).norm2();
        nearest = select(d < best, splat(g), nearest);
        best = min(d, best);
      }
      store(proposed + i, nearest);
    }
    if (!is_first && std::equal(proposed, proposed + n, labels_.data())) {
      return false;
    }
    pulls_.assign(k, Float4{});
    counts_.assign(k, 0);
    for (int i = 0; i < n; ++i) {
      const int g = proposed[i];
      pulls_[g] +=
          (Float4{m.points.x[i], m.points.y[i], m.points.z[i], 1} - centres[g]) * m.weight[i];
      ++counts_[g];
    }
    if (std::count(counts_.begin(), counts_.end(), 0)) {
      return false;
    }
    for (int g = 0; g < k; ++g) {
      centres_[g] += pulls_[g] / pulls_[g][3];
      centres_[g][3] = 0;
    }
    std::swap(labels_, proposed_);
    std::swap(sizes_, counts_);
    return true;
  }

  Weighted regroup(Weighted from, int n) {
    sorted_.reserve(n);
    const Weighted to = sorted_.view();
    std::exclusive_scan(sizes_.begin(), sizes_.end(), counts_.begin(), 0);
    for (int i = 0; i < n; ++i) {
      const int j = counts_[labels_[i]]++;
      to.points.set(j, from.points.at(i));
      to.weight[j] = from.weight[i];
      to.place[j] = from.place[i];
    }
    return to;
  }

  std::vector<Float4> centres_, pulls_;
  std::vector<int> sizes_, counts_;
  Buffer<int32_t> labels_, proposed_;
  WeightedPoints sorted_;
};

}  // namespace

void Groups::choose(const int32_t* quotas, const Choice& choice, int32_t* places,
                    float* centres) const {
  std::vector<size_t> starts(clusters.size());
  std::exclusive_scan(quotas, quotas + clusters.size(), starts.begin(), size_t(0));
  for_tasks_with<Batch>(int(clusters.size()), threads_, [&](int task, Batch& batch) {
    const int c = largest_first_[task], used = 2 * quotas[c] - 1;
    if (quotas[c] == 0) {
      return;
    }
    const std::vector<Group>& groups = clusters[c].groups;
    std::vector<int> leaves(used, 1), pending{0}, below;
    for (int g = used; g-- > 0;) {
      if (const int child = groups[g].children; child && child < used) {
        leaves[g] = leaves[child] + leaves[child + 1];
      }
    }
    const auto descend = [&](std::vector<int>& stack, int most) {
      int g = stack.back();
      for (stack.pop_back(); leaves[g] > most; g = groups[g].children) {
        stack.push_back(groups[g].children + 1);
      }
      return g;
    };
    for (size_t out = starts[c]; !pending.empty();) {
      const int g = descend(pending, choice.batch);
      batch.start();
      for (below.push_back(g); !below.empty();) {
        batch.add(groups[descend(below, 1)]);
      }
      out += batch.finish(clusters[c].members.from(groups[g].begin),
                          groups[g].end - groups[g].begin, choice, places + out, centres + 3 * out);
    }
  });
}

}  // namespace pcsimp
