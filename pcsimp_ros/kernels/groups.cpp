#include "groups.hpp"

#include <queue>

#include "lloyd.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

// An axis is rounded to whole numbers up to this, which is enough to start 2-means.
constexpr float kAxisLength = 126;

// Splits one cluster, each time the group whose cut removes the most squared distance.
class Bisector {
 public:
  Weighted take(const Members& members, int cluster, const Cloud& cloud, const float* weights) {
    members_.reserve(members.sizes[cluster] + kLanes);
    spare_.reserve(members.sizes[cluster] + kLanes);
    const Weighted m = members_.view();
    members.copy(cluster, cloud, weights, m.points, m.weight, m.place);
    groups_.clear();
    queue_ = {};
    add_groups({Span{0, members.sizes[cluster]}});
    return m;
  }

  void split(int quota) {
    for (int count = 1; count < quota; ++count) {
      const int number = -queue_.top().second;
      queue_.pop();
      groups_[number].children = int(groups_.size());
      const Group group = groups_[number];
      const int middle =
          bisect(members_.view(), group.span, group.centre, group.axis, spare_.view());
      add_groups({Span{group.span.begin, middle}, Span{middle, group.span.end}});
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
    const auto children = [&](int number) { return groups_[number].children; };
    const auto if_large = [&](int number) {
      return leaves[number] > rules.batch ? children(number) : 0;
    };
    for_leaves(0, outer, if_large, [&](int top) {
      for_leaves(top, inner, children,
                 [&](int leaf) { batch_.add(groups_[leaf].centre, groups_[leaf].span.size()); });
      batch_.finish(members_.view().from(groups_[top].span.begin), rules.steps, visit);
    });
  }

 private:
  struct Group {
    Float4 centre, axis;
    Span span;
    int children;  // the first of two, or 0
  };

  void add_groups(std::initializer_list<Span> spans) {
    const Weighted m = members_.view();
    Moments moments[kLanes]{};
    float sizes[kLanes]{};
    for (int lane = 0; lane < int(spans.size()); ++lane) {
      moments[lane] = Moments(m.points, m.weight, spans.begin()[lane]);
      sizes[lane] = float(spans.begin()[lane].size());
    }
    const Shapes shapes(moments, load(sizes));
    for (int lane = 0; lane < int(spans.size()); ++lane) {
      Float4 axis{};
      float gain = 0;
      if (shapes.scatter[lane] > Shapes::kLeastScatter) {
        axis = Float4{shapes.axis.x[lane], shapes.axis.y[lane], shapes.axis.z[lane], 0};
        axis *= kAxisLength / std::sqrt(norm2(axis));
        gain = shapes.scatter[lane] * shapes.removed[lane];
      }
      for (int i = 0; i < 3; ++i) {
        axis[i] = std::abs(axis[i]) < kAxisLength + 1 ? float(int(axis[i])) : 0;
      }
      if (sizes[lane] > 1) {
        queue_.push({gain > 0 ? gain : 0, -int(groups_.size())});
      }
      groups_.push_back({moments[lane].centre, axis, spans.begin()[lane], 0});
    }
  }

  WeightedPoints members_, spare_;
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
                               places[out] = m.place[Nearest(m.points, span, centre).best()];
                               std::memcpy(centres + 3 * out++, &centre, 3 * sizeof(float));
                             });
                           });
}

}  // namespace pcsimp
