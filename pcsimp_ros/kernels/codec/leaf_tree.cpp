#include "codec/leaf_tree.hpp"

namespace pcsimp {
namespace {

// The node's plane, as a patch of the cube with this corner and level would give it.
Plane extended(const Leaf& from, const Cell& corner, int level) {
  const int axis = from.shape;
  const int side = 1 << (level + kCellBits);
  int64_t rise = 0;
  for (int i = 0; i < 2; ++i) {
    const int across = (axis + 1 + i) % 3;
    const int64_t apart = (corner[across] - from.corner[across]) * (1 << kCellBits);
    rise += from.plane.slopes[i] * (apart + (side - from.side()) / 2);
  }
  Plane plane = from.plane;
  plane.height += (from.corner[axis] - corner[axis]) * (1 << kCellBits);
  plane.height += int32_t((rise + (1 << kSlopeBits) / 2) >> kSlopeBits);
  return plane;
}

struct MeanPlane {
  int64_t weight = 0, height = 0, slopes[2] = {0, 0};

  void add(const Plane& plane, int64_t share) {
    weight += share;
    height += share * plane.height;
    slopes[0] += share * plane.slopes[0];
    slopes[1] += share * plane.slopes[1];
  }
  Plane mean() const {
    const auto rounded = [&](int64_t sum) {
      return int32_t((2 * sum + (sum < 0 ? -weight : weight)) / (2 * weight));
    };
    return {rounded(height), {rounded(slopes[0]), rounded(slopes[1])}};
  }
};

// For a patch along each axis, in how many of the other two axes each place is off centre.
constexpr auto kOffCentre = [] {
  std::array<std::array<uint8_t, 27>, 3> table{};
  for (int shape = 0; shape < 3; ++shape) {
    for (int place = 0; place < 27; ++place) {
      for (int axis = 0; axis < 3; ++axis) {
        table[shape][place] += axis != shape && place / kStrides[axis] % 3 != 1;
      }
    }
  }
  return table;
}();

// A patch that shares an edge with the cube's counts this many times one that shares a corner.
constexpr int kEdgeWeight = 3;

// Returns how many of the neighbours a prediction rests on, as a class from 0 to 3.
int support_of(const MeanPlane& plane) {
  const int64_t weight = plane.weight;
  return (weight > 0) + (weight >= kEdgeWeight * kFullCover) + (weight >= 6 * kFullCover);
}

}  // namespace

Situation LeafTree::root(int level) const {
  Situation situation{};
  situation.level = level;
  predict(situation, 0, 0);
  return situation;
}

Situation LeafTree::child(const Situation& parent, int child) const {
  Situation situation;
  situation.level = parent.level - 1;
  situation.corner = child_corner(parent.corner, situation.level, child);
  for (int place = 0; place < 27; ++place) {
    const Step step = kSteps[child][place];
    situation.around[place] = nodes[parent.around[step.place]].children[step.child];
  }
  const int32_t* const siblings = nodes[parent.around[kItself]].children;
  predict(situation, child, child - int(std::count(siblings, siblings + child, 0)));
  return situation;
}

void LeafTree::predict(Situation& situation, int child, int siblings) const {
  const int level = std::min(situation.level, kHighestLeaf);
  const int side = 1 << (level + kCellBits);
  Features& features = situation.features;
  MeanPlane planes[3];
  int relations[3] = {0, 0, 0};  // below zero if the patches are mostly smaller than this cube
  bool is_covered[3] = {false, false, false};
  int occupied = 0;
  int grids = 0;
  std::fill_n(situation.densities, 4, 0);
  uint32_t places = 0;
  for (int place = 0; place < 27; ++place) {
    places |= uint32_t(situation.around[place] != 0) << place;
  }
  for (; places; places &= places - 1) {
    const int place = __builtin_ctz(places);
    const LeafNode& node = nodes[situation.around[place]];
    const int shape = node.leaf.shape;
    ++occupied;
    situation.densities[shape] = 1 + node.leaf.density;
    if (shape == kGrid) {
      ++grids;
      features.add_neighbour(place, node, situation.level, 0);
      continue;
    }
    const int off_centre = kOffCentre[shape][place];
    const Plane plane = extended(node.leaf, situation.corner, level);
    features.add_neighbour(place, node, situation.level, plane.height);
    if (plane.height < -side / 2 || plane.height > 3 * side / 2) {
      continue;
    }
    if (off_centre == 0) {
      is_covered[shape] |= 2 * node.cover > kFullCover;
      continue;
    }
    const int share = node.cover * (off_centre == 1 ? kEdgeWeight : 1);
    planes[shape].add(plane, share);
    relations[shape] += node.is_split ? -share : node.leaf.level > level ? share : 0;
  }

  int likely = 2;
  int64_t strongest = 0;
  for (int shape = 0; shape < 3; ++shape) {
    const MeanPlane& found = planes[shape];
    situation.is_predicted[shape] = found.weight > 0;
    const Plane plane = found.weight ? found.mean() : Plane{side / 2, {0, 0}};
    situation.predicted[shape] = plane;
    if (found.weight) {
      features.add_prediction(shape, plane, support_of(found), side);
    }
    const bool is_open = plane.height >= 0 && plane.height < side && !is_covered[shape];
    const int64_t strength = found.weight * (is_open ? 8 : 1);
    if (strength > strongest) {
      strongest = strength;
      likely = shape;
    }
  }
  situation.likely_shape = likely;

  const int support = support_of(planes[likely]);
  const int height = situation.predicted[likely].height;
  const int outness = std::min(std::abs(2 * height + 1 - side) * 2 / side, 3);
  const int relation = 1 + (relations[likely] > 0) - (relations[likely] < 0);
  int faces = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int32_t number = situation.around[kItself - kStrides[axis]];
    const Leaf& leaf = nodes[number].leaf;
    const int kind = leaf.shape == kGrid ? 1 : leaf.shape == axis ? 2 : 3 + nodes[number].is_split;
    faces = 5 * faces + (number ? kind : 0);
    if (number) {
      features.add_face(axis, nodes[number]);
    }
  }
  const int along = support ? likely : 3;
  situation.contexts = {
      faces, ((support * 4 + outness) * 2 + is_covered[likely]) * 3 + relation,
      (level * 4 + support) * 3 + relation,
      (child * 4 + std::min(siblings, 3)) * 3 + std::min(level, 2),
      (std::min((occupied + 1) / 2, 6) * 4 + std::min(bit_width(uint64_t(grids)), 3)) * 4 + along};
  features.add_own(situation, child);
  situation.model = &model_;
  situation.hidden = features.hidden(model_);
}

int32_t LeafTree::add_leaf(const Leaf& leaf) {
  const int32_t number = int32_t(nodes.size());
  nodes.push_back({leaf, kFullCover, false, {}});
  // A leaf is the neighbour of all the smaller cubes beside it.
  std::fill_n(nodes.back().children, 8, number);
  return number;
}

int32_t LeafTree::begin_split(Situation& situation) {
  situation.around[kItself] = int32_t(nodes.size());
  nodes.push_back({{situation.corner, situation.level, kGrid, 0, {}}, 0, true, {}});
  return situation.around[kItself];
}

void LeafTree::end_split(int32_t number) {
  LeafNode& node = nodes[number];
  MeanPlane planes[3];
  for (const int32_t child : node.children) {
    const Leaf& leaf = nodes[child].leaf;
    if (child && leaf.shape != kGrid && node.leaf.level <= kHighestLeaf) {
      planes[leaf.shape].add(extended(leaf, node.leaf.corner, node.leaf.level), nodes[child].cover);
      node.leaf.density = leaf.density;
    }
  }
  for (int shape = 0; shape < 3; ++shape) {
    const int32_t cover = int32_t(std::min<int64_t>(planes[shape].weight / 4, kFullCover));
    if (cover > node.cover) {
      node.cover = cover;
      node.leaf.shape = shape;
      node.leaf.plane = planes[shape].mean();
    }
  }
}

}  // namespace pcsimp
