#include "simplify/groups.hpp"

#include <queue>

#include "simplify/bisection.hpp"
#include "simplify/lloyd.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

// An axis is rounded to whole numbers up to this, which is enough to start 2-means.
constexpr float kAxisLength = 126;

int nearest_member(Coordinates points, Span span, Float4 centre) {
  Floats least = splat(kInfinity);
  Ints members = splat(span.begin);
  for (int i = span.begin; i < span.end; i += kLanes) {
    const Floats distance = (points.eight(i) - centre).norm2();
    const Ints is_nearer = (distance < least) & first(span.end - i);
    members = select(is_nearer, lane_numbers() + splat(i), members);
    least = select(is_nearer, distance, least);
  }
  return members[least_lane(least)];
}

// Splits one cluster, each time the group whose cut removes the most squared distance.
class Bisector {
 public:
  void take(const Members& members, int cluster, const Cloud& cloud, const float* weights) {
    const int size = members.sizes[cluster];
    taken_.reserve(size + kLanes);
    const Weighted m = taken_.view();
    members.copy(cluster, cloud, weights, m.points, m.weight, m.place);
    list_.reset(size);
    for (int i = 0; i < size; ++i) {
      list_.members[i] = Float4{m.points.x[i], m.points.y[i], m.points.z[i], m.weight[i]};
    }
    groups_.clear();
    queue_ = {};
    add_group({0, size});
  }

  void split(int quota) {
    for (int count = 1; count < quota; ++count) {
      const int number = -queue_.top().second;
      queue_.pop();
      groups_[number].children = int(groups_.size());
      const Span span = groups_[number].span;
      const int middle = span.size() == 2 ? span.begin + 1 : bisect(groups_[number]);
      add_group({span.begin, middle});
      add_group({middle, span.end});
    }
  }

  template <class Visit>
  void settle(GroupRules rules, Visit visit) {
    std::vector<int> leaves(groups_.size(), 1), outer, inner;
    for (size_t number = groups_.size(); number-- > 0;) {
      if (const int child = groups_[number].children) {
        leaves[number] = leaves[child] + leaves[child + 1];
      }
    }
    const Weighted members = arranged();
    const auto children = [&](int number) { return groups_[number].children; };
    const auto if_large = [&](int number) {
      return leaves[number] > rules.batch ? children(number) : 0;
    };
    for_leaves(0, outer, if_large, [&](int top) {
      for_leaves(top, inner, children,
                 [&](int leaf) { batch_.add(groups_[leaf].centre, groups_[leaf].span.size()); });
      batch_.finish(members.from(groups_[top].span.begin), rules.steps, visit);
    });
  }

 private:
  struct Group {
    Float4 centre, axis;
    float weight;
    Span span;
    int children;  // the first of two, or 0
  };

  // The queue gives one group at a time, so each is dealt over all lanes.
  void load(Span span) { bundle_.load(list_, &span, 1, true); }

  void add_group(Span span) {
    load(span);
    const Moments moments(list_, bundle_);
    const Shapes shapes(moments, bundle_.sizes());
    Float4 axis{};
    float gain = 0;
    if (shapes.scatter[0] > Shapes::kLeastScatter) {
      axis = shapes.axis.at(0);
      axis *= kAxisLength / std::sqrt(norm2(axis));
      gain = shapes.scatter[0] * shapes.removed[0];
    }
    for (int i = 0; i < 3; ++i) {
      axis[i] = std::abs(axis[i]) < kAxisLength + 1 ? float(int(axis[i])) : 0;
    }
    if (span.size() > 1) {
      queue_.push({gain > 0 ? gain : 0, -int(groups_.size())});
    }
    groups_.push_back({moments.centre.at(0), axis, moments.weight[0], span, 0});
  }

  int bisect(const Group& group) {
    load(group.span);
    Cut cut{splat(group.centre), splat(group.axis)};
    cut.improve(bundle_, splat(group.centre), splat(group.weight), 1);
    partitioner_.classify(bundle_, cut);
    return partitioner_.partition(list_.order.data(), group.span, 0);
  }

  // Returns the members with those of each group side by side.
  Weighted arranged() {
    const int size = groups_[0].span.size();
    arranged_.reserve(size + kLanes);
    const Weighted to = arranged_.view();
    for (int i = 0; i < size; ++i) {
      const Float4 member = list_.members[list_.order[i]];
      to.points.set(i, member);
      to.weight[i] = member[3];
      to.place[i] = taken_.place[list_.order[i]];
    }
    to.points.set(size, Vectors{});
    return to;
  }

  WeightedPoints taken_, arranged_;
  MemberList list_;
  Bundle bundle_;
  Partitioner partitioner_;
  std::vector<Group> groups_;
  std::priority_queue<std::pair<float, int>> queue_;  // of equal gains, the oldest comes first
  Batch batch_;
};

}  // namespace

void find_groups(const Cloud& cloud, const float* weights, const int32_t* labels, int clusters,
                 const int32_t* quotas, GroupRules rules, int32_t* places, float* centres,
                 int threads) {
  const Members members(labels, cloud.size, clusters);
  std::vector<size_t> starts(clusters);
  std::exclusive_scan(quotas, quotas + clusters, starts.begin(), size_t(0));
  std::vector<int> largest_first(clusters);
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::sort(largest_first.begin(), largest_first.end(),
            [&](int a, int b) { return members.sizes[a] > members.sizes[b]; });
  for_tasks_with<Bisector>(clusters, threads_for(2L * cloud.size, threads),
                           [&](int task, Bisector& bisector) {
                             const int cluster = largest_first[task];
                             if (quotas[cluster] > members.sizes[cluster]) {
                               throw std::invalid_argument("a quota exceeds its cluster's size");
                             }
                             if (quotas[cluster] == 0) {
                               return;
                             }
                             bisector.take(members, cluster, cloud, weights);
                             bisector.split(quotas[cluster]);
                             size_t out = starts[cluster];
                             bisector.settle(rules, [&](Weighted m, Span span, Float4 centre) {
                               places[out] = m.place[nearest_member(m.points, span, centre)];
                               std::memcpy(centres + 3 * out++, &centre, 3 * sizeof(float));
                             });
                           });
}

}  // namespace pcsimp
