#include "codec/leaf_search.hpp"

#include <numeric>

namespace pcsimp {
namespace {

constexpr int kSampleValues = 6;
// The model learns from the choices in each cube of this level, before the next is searched.
constexpr int kLearningLevel = kHighestLeaf;
constexpr int kHighestGrid = 2;
// A split cube hardly ever takes fewer bits than this.
constexpr float kFewestSplitBits = 5;
// Nor do the samples' errors often come below this.
constexpr float kLeastError = 0.12f;
// A cube is no leaf unless it has a sample for every so many cells of one of its faces.
constexpr int kCellsForASample = 2;
constexpr int kFewestForAPlane = 3;
// A plane is fitted three times, to the samples within a shrinking reach. The first two reaches
// are in the cube's sides, and the last is in cells.
constexpr float kWholeCube = 8;
constexpr float kLooseFit = 0.15f;
constexpr float kCloseFit = 0.4f;
// Going only this share of the way from the predicted slopes to the fitted ones may save bits.
constexpr float kTimidSlopes = 0.6f;

// Adds up what decisions would cost, and leaves the model as it is.
struct Pricing {
  static constexpr bool kReads = false;
  static constexpr int kDroppedBits = 4;
  const Model& model;
  float bits = 0;

  template <size_t N>
  bool decide(bool bit, const Contexts<N>& contexts, int64_t bias = 0) {
    static const auto kBits = [] {
      std::array<float, (kCertain >> kDroppedBits)> table;
      for (size_t i = 0; i < table.size(); ++i) {
        // Rounding keeps the choices the same with every maths library.
        table[i] = float(std::round(-256 * std::log2((double(i) + 0.5) / table.size())) / 256);
      }
      return table;
    }();
    const int probability = model.probability(contexts, bias);
    bits += kBits[(bit ? probability : kCertain - probability) >> kDroppedBits];
    return bit;
  }
  uint64_t toss(uint64_t value, int count = 1) {
    bits += float(count);
    return lowest_bits(value, count);
  }
};

class Search {
 public:
  Search(const SampleTree& samples, const SearchRules& rules, const LeafModel& model)
      : tree(model),
        samples_(samples),
        rules_(rules),
        model_(model.start()),
        errors_(samples.samples, rules) {}

  struct Outcome {
    float cost;
    int32_t node;
  };

  // Takes the cheapest of leaving a cube empty, making it a leaf and splitting it. `anchor` is the
  // nearest place known to be kept, which the cube's samples fall back on.
  Outcome decide_cube(const Situation& situation, const Around& sampled, Float4 anchor) {
    const size_t known_nodes = tree.nodes.size();
    const size_t known_leaves = leaves.size();
    const Outcome outcome = choose(situation, sampled, anchor);
    if (situation.level != kLearningLevel) {
      return outcome;
    }
    tree.nodes.resize(known_nodes);
    Silent silent;
    Adaptive<Silent> stream{silent, model_};
    LeafCoder coder(stream, tree, leaves, known_leaves, leaves.size());
    return {outcome.cost, coder.code_cube(situation)};
  }

  LeafTree tree;
  std::vector<Leaf> leaves;

 private:
  struct Candidate {
    float cost;
    Leaf leaf;
  };

  template <class Code>
  float price(Code code) const {
    Pricing pricing{model_};
    code(pricing);
    return rules_.bit_price * pricing.bits;
  }
  float price_of_cube(const Situation& situation, bool is_occupied, bool is_split) const {
    return price([&](Pricing& stream) {
      return decide(stream, situation, kIsOccupied, is_occupied) &&
             code_split(stream, situation, is_split);
    });
  }

  Outcome choose(const Situation& situation, const Around& sampled, Float4 anchor) {
    const SampleTree::Node& own = samples_.nodes[sampled[kItself]];
    anchor = survey(situation, sampled, anchor);
    const float if_empty = price_of_cube(situation, false, false);
    const float emptied = errors_.missed() + if_empty;
    Candidate best{emptied, {}};
    if (situation.level <= kHighestLeaf) {
      try_leaves(situation, sampled, best);
    }
    const bool is_leaf = best.cost < emptied;

    if (situation.level > 0 &&
        best.cost > own.weight * kLeastError + rules_.bit_price * kFewestSplitBits) {
      const size_t known_nodes = tree.nodes.size();
      const size_t known_leaves = leaves.size();
      const Outcome split = try_split(situation, sampled, anchor, best.cost);
      if (split.cost < best.cost && leaves.size() > known_leaves) {
        return split;
      }
      tree.nodes.resize(known_nodes);
      leaves.resize(known_leaves);
      if (split.cost < best.cost) {
        return {split.cost, 0};
      }
    }
    if (!is_leaf) {
      return {emptied, 0};
    }
    leaves.push_back(best.leaf);
    return {best.cost, tree.add_leaf(best.leaf)};
  }

  // Finds how far the cube's samples are from what its neighbours keep. A neighbour that is still
  // to come is trusted to keep something if it is the heavier. Returns the new anchor.
  Float4 survey(const Situation& situation, const Around& sampled, Float4 anchor) {
    const SampleTree::Node& own = samples_.nodes[sampled[kItself]];
    float nearest = norm2(anchor - own.centroid);
    for (int place = 0; place < 27; ++place) {
      const SampleTree::Node& other = samples_.nodes[sampled[place]];
      const bool is_trusted = sampled[place] > sampled[kItself] && other.weight > own.weight;
      if (is_trusted || (sampled[place] && situation.around[place])) {
        const float apart = norm2(other.centroid - own.centroid);
        anchor = apart < nearest ? other.centroid : anchor;
        nearest = min(apart, nearest);
      }
    }
    errors_.start(own.span, anchor);
    if (situation.level > kHighestLeaf) {
      return anchor;
    }
    int32_t last = 0;
    for (const int32_t number : situation.around) {
      if (number && number != last && !tree.nodes[number].is_split) {
        errors_.cover(tree.nodes[number].leaf);
        last = number;
      }
    }
    return anchor;
  }

  Outcome try_split(Situation situation, const Around& sampled, Float4 anchor, float to_beat) {
    float cost = price_of_cube(situation, true, true);
    const int32_t node = tree.begin_split(situation);
    for (int child = 0; child < 8 && cost < to_beat; ++child) {
      const Situation inner = tree.child(situation, child);
      if (!samples_.nodes[sampled[kItself]].children[child]) {
        cost += price_of_cube(inner, false, false);
        continue;
      }
      Around inner_sampled;
      for (int place = 0; place < 27; ++place) {
        const Step step = kSteps[child][place];
        inner_sampled[place] = samples_.nodes[sampled[step.place]].children[step.child];
      }
      const Outcome outcome = decide_cube(inner, inner_sampled, anchor);
      tree.nodes[node].children[child] = outcome.node;
      cost += outcome.cost;
    }
    tree.end_split(node);
    return {cost, node};
  }

  void try_leaves(const Situation& situation, const Around& sampled, Candidate& best) {
    const SampleTree::Node& own = samples_.nodes[sampled[kItself]];
    const float as_leaf = price_of_cube(situation, true, false);
    const bool is_sparse = own.span.size() * kCellsForASample < 1 << 2 * situation.level;
    if (is_sparse || as_leaf + own.weight * kLeastError >= best.cost) {
      return;
    }
    try_patches(situation, sampled, situation.likely_shape, as_leaf, best);
    if (own.span.size() >= kFewestForAPlane) {
      const int flattest = errors_.flattest_axis(own.centroid);
      if (flattest != situation.likely_shape) {
        try_patches(situation, sampled, flattest, as_leaf, best);
      }
    }
    if (situation.level <= kHighestGrid) {
      const float before = as_leaf + price([&](Pricing& s) { code_shape(s, situation, kGrid); });
      try_densities(situation, {situation.corner, situation.level, kGrid, 0, {}}, {}, before, best);
    }
  }

  void try_patches(const Situation& situation, const Around& sampled, int axis, float before,
                   Candidate& best) {
    const SampleTree::Node& own = samples_.nodes[sampled[kItself]];
    before += price([&](Pricing& stream) { code_shape(stream, situation, axis); });
    const Column column{own.span, samples_.nodes[sampled[kItself - kStrides[axis]]].span,
                        samples_.nodes[sampled[kItself + kStrides[axis]]].span};
    const Plane& predicted = situation.predicted[axis];
    Leaf leaf{situation.corner, situation.level, axis, 0, predicted};
    const Patch start(leaf);

    const float side = float(1 << situation.level);
    Patch fitted = errors_.refit(start, {own.span}, kWholeCube * side);
    fitted = errors_.refit(fitted, column, kCloseFit + side * kLooseFit);
    fitted = errors_.refit(fitted, column, kCloseFit);

    Plane tried[4] = {predicted};
    int count = 0;
    const auto try_plane = [&](const Plane& plane) {
      const auto is_same = [&](const Plane& other) {
        return std::memcmp(&other, &plane, sizeof plane) == 0;
      };
      leaf.plane = plane;
      if (leaf.is_in_range() && std::none_of(tried, tried + count, is_same)) {
        tried[count++] = plane;
        const float bits = price([&](Pricing& s) { code_plane(s, situation, axis, plane); });
        try_densities(situation, leaf, column, before + bits, best);
      }
    };
    const auto in_steps = [](float difference, int step) {
      return step * int(std::lround(std::clamp(difference, -1e4f, 1e4f) / float(step)));
    };
    // The height is fitted again once the slopes are rounded, to pivot about the samples.
    const auto with_slopes = [&](float share) {
      Plane plane = predicted;
      float height = fitted.height;
      for (int i = 0; i < 2; ++i) {
        const float wanted = share * (fitted.slopes[i] - start.slopes[i]) * kSlopeUnits;
        plane.slopes[i] += in_steps(wanted, situation.model->slope_steps[situation.level]);
        const float lever = own.centroid[start.across[i]] - start.centre[i];
        height += (fitted.slopes[i] - float(plane.slopes[i]) / kSlopeUnits) * lever;
      }
      plane.height += in_steps((height - start.height) * kCellUnits,
                               situation.model->height_steps[situation.level]);
      return plane;
    };
    try_plane(predicted);
    try_plane(with_slopes(0));
    try_plane(with_slopes(1));
    try_plane(with_slopes(kTimidSlopes));
  }

  void try_densities(const Situation& situation, Leaf leaf, const Column& column, float before,
                     Candidate& best) {
    float invented = -1;
    for (leaf.density = kDensities - 1; leaf.density >= 0; --leaf.density) {
      if (leaf.shape == kGrid && leaf.density > leaf.level + 1) {
        continue;
      }
      float cost = before + errors_.missed(leaf);
      if (cost >= best.cost) {
        return;  // A sparser leaf misses even more.
      }
      cost += price([&](Pricing& s) { code_density(s, situation, leaf.shape, leaf.density); });
      if (cost >= best.cost) {
        continue;
      }
      const float weight = rules_.fill_weight * float(leaf.points(rules_.fills));
      const auto cost_of = [&](float error) {
        return weight * max(error - rules_.fill_allowance, 0.f);
      };
      if (leaf.shape == kGrid) {
        invented = errors_.invented_by_grid(leaf);
      } else if (invented < 0) {
        if (cost + cost_of(errors_.least_invented(leaf, column)) >= best.cost) {
          continue;
        }
        invented = errors_.invented_by_patch(leaf, column);
      }
      cost += cost_of(invented);
      if (cost < best.cost) {
        best = {cost, leaf};
      }
    }
  }

  const SampleTree& samples_;
  const SearchRules& rules_;
  Model model_;
  LeafErrors errors_;
};

uint64_t spread_bits(uint64_t value) {
  value = (value | value << 32) & 0x1f00000000ffff;
  value = (value | value << 16) & 0x1f0000ff0000ff;
  value = (value | value << 8) & 0x100f00f00f00f00f;
  value = (value | value << 4) & 0x10c30c30c30c30c3;
  return (value | value << 2) & 0x1249249249249249;
}

}  // namespace

SampleTree::SampleTree(const float* given, int count, int root_level)
    : nodes(1, Node{}), root_level_(root_level) {
  std::vector<std::pair<uint64_t, int>> order(count);
  for (int row = 0; row < count; ++row) {
    order[row].second = row;
    for (int axis = 0; axis < 3; ++axis) {
      const float along = given[kSampleValues * size_t(row) + axis];
      if (!(along >= 0 && along < float(1 << root_level))) {
        throw std::invalid_argument("a sample lies outside the tile");
      }
      order[row].first |= spread_bits(uint64_t(along)) << axis;
    }
  }
  std::sort(order.begin(), order.end());
  Buffer<float>* const columns[kSampleValues] = {&samples.axes[0], &samples.axes[1],
                                                 &samples.axes[2], &samples.weight,
                                                 &samples.spread,  &samples.spacing};
  for (Buffer<float>* const column : columns) {
    column->reserve(size_t(count));
  }
  std::vector<uint64_t> keys(count);
  for (int i = 0; i < count; ++i) {
    keys[i] = order[i].first;
    for (int value = 0; value < kSampleValues; ++value) {
      (*columns[value])[i] = given[kSampleValues * size_t(order[i].second) + value];
    }
  }
  add_node(keys, {0, count}, root_level);
}

int32_t SampleTree::add_node(const std::vector<uint64_t>& keys, Span span, int level) {
  const int32_t number = int32_t(nodes.size());
  nodes.emplace_back();
  Node node{span, 0, Float4{}, {}};
  for (int begin = span.begin, end; begin < span.end; begin = end) {
    end = begin + 1;
    if (level == 0) {
      node.weight += samples.weight[begin];
      node.centroid += samples.at(begin) * samples.weight[begin];
      continue;
    }
    const int shift = 3 * (level - 1);
    while (end < span.end && keys[end] >> shift == keys[begin] >> shift) {
      ++end;
    }
    const int32_t child = add_node(keys, {begin, end}, level - 1);
    node.children[keys[begin] >> shift & 7] = child;
    node.weight += nodes[child].weight;
    node.centroid += nodes[child].centroid * nodes[child].weight;
  }
  node.centroid /= node.weight;
  nodes[number] = node;
  return number;
}

std::vector<Leaf> SampleTree::search(const SearchRules& rules, const LeafModel& model) const {
  Search search(*this, rules, model);
  Around sampled{};
  sampled[kItself] = 1;
  const float far = -4 * float(1 << root_level_);
  search.decide_cube(search.tree.root(root_level_), sampled, Float4{far, far, far, 0});
  return std::move(search.leaves);
}

}  // namespace pcsimp
