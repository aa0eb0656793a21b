// Lloyd's algorithm over a few groups whose members lie side by side.
#pragma once
#include "simplify/members.hpp"

namespace pcsimp {

class Batch {
 public:
  int groups() const { return int(centres_.size()); }
  void add(Float4 centre, int size) {
    centres_.push_back(centre);
    sizes_.push_back(size);
    members_ += size;
  }

  // Lets the groups trade members for at most so many steps. Then calls visit(members, span,
  // centre) for each of them, and empties the batch.
  template <class Visit>
  void finish(Weighted members, int most_steps, Visit visit) {
    labels_.reserve(members_);
    proposed_.reserve(members_);
    int steps = 0;
    while (groups() > 1 && steps < most_steps && step(members, steps == 0)) {
      ++steps;
    }
    if (steps) {
      members = regroup(members);
    }
    for (int group = 0, begin = 0; group < groups(); begin += sizes_[group++]) {
      visit(members, Span{begin, begin + sizes_[group]}, centres_[group]);
    }
    centres_.clear();
    sizes_.clear();
    members_ = 0;
  }

 private:
  // A step that would change nothing, or leave a group empty, is not taken.
  bool step(Weighted m, bool is_first) {
    const int k = groups();
    const int n = members_;
    const Float4* const centres = centres_.data();
    int32_t* const proposed = proposed_.data();
    for (int i = 0; i < n; i += kLanes) {
      const Vectors p = m.points.eight(i);
      Floats best = splat(kInfinity);
      Ints nearest = splat(0);
      for (int group = 0; group < k; ++group) {
        const Floats d = (p - centres[group]).norm2();
        nearest = select(d < best, splat(group), nearest);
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
      const int group = proposed[i];
      const Float4 point{m.points.x[i], m.points.y[i], m.points.z[i], 1};
      pulls_[group] += (point - centres[group]) * m.weight[i];
      ++counts_[group];
    }
    if (std::count(counts_.begin(), counts_.end(), 0)) {
      return false;
    }
    for (int group = 0; group < k; ++group) {
      centres_[group] += pulls_[group] / pulls_[group][3];
      centres_[group][3] = 0;
    }
    std::swap(labels_, proposed_);
    std::swap(sizes_, counts_);
    return true;
  }

  Weighted regroup(Weighted from) {
    sorted_.reserve(members_);
    const Weighted to = sorted_.view();
    std::exclusive_scan(sizes_.begin(), sizes_.end(), counts_.begin(), 0);
    for (int i = 0, n = members_; i < n; ++i) {
      const int j = counts_[labels_[i]]++;
      to.points.set(j, from.points.at(i));
      to.weight[j] = from.weight[i];
      to.place[j] = from.place[i];
    }
    return to;
  }

  int members_ = 0;
  std::vector<Float4> centres_, pulls_;
  std::vector<int> sizes_, counts_;
  Buffer<int32_t> labels_, proposed_;
  WeightedPoints sorted_;
};

// Calls visit(leaf) for the leaves below a node of a binary tree, from left to right. A node's two
// children lie side by side, and first_child(node) is 0 for a leaf.
template <class FirstChild, class Visit>
void for_leaves(int node, std::vector<int>& stack, FirstChild first_child, Visit visit) {
  for (stack.push_back(node); !stack.empty(); visit(node)) {
    node = stack.back();
    stack.pop_back();
    for (int child; (child = first_child(node)); node = child) {
      stack.push_back(child + 1);
    }
  }
}

}  // namespace pcsimp
