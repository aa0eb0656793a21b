#include "measure/point_tree.hpp"

#include <algorithm>

#include "common/buffer.hpp"

namespace pcsimp {
namespace {

constexpr int kMostInLeaf = 24;

// Copies the sites that lie at or below the cut to the front of `out`, and the others to its back.
// Returns how many the former are. Unlike std::partition_copy, it has no branch to mispredict.
int partition(const Site* sites, int size, int axis, double cut, Site* out) {
  int below = 0;
  for (int i = 0; i < size; ++i) {
    const Site site = sites[i];
    out[below] = site;
    out[size - 1 - (i - below)] = site;
    below += sites[i].xyz[axis] <= cut;
  }
  return below;
}

}  // namespace

PointTree::PointTree(std::vector<Site> sites) : sites_(std::move(sites)), nodes_(1) {
  int distinct = 0;
  if (!sites_.empty()) {
    nodes_.reserve(4 * sites_.size() / kMostInLeaf);
    const Buffer<Site> spare(sites_.size());
    build(0, sites_.data(), spare.data(), size(), distinct);
  }
  sites_.resize(distinct);
}

void PointTree::improve(const double* position, Match& match, int number) const {
  const double x = position[0], y = position[1], z = position[2];
  const Node& node = nodes_[number];
  if (node.children == 0) {
    double least = match.squared_distance;
    int32_t row = match.row;
    for (int place = node.begin; place < node.end; ++place) {
      const Site& site = sites_[place];
      const double dx = x - site.xyz[0], dy = y - site.xyz[1], dz = z - site.xyz[2];
      const double distance = dx * dx + dy * dy + dz * dz;
      // Arithmetic selects the row, since a branch would be mispredicted.
      row += (site.row - row) & -int32_t(distance < least);
      least = distance < least ? distance : least;
    }
    match = {least, row};
    return;
  }
  const double gaps[2] = {nodes_[node.children].squared_gap(x, y, z),
                          nodes_[node.children + 1].squared_gap(x, y, z)};
  const int nearer = gaps[1] < gaps[0];
  if (gaps[nearer] < match.squared_distance) {
    improve(position, match, node.children + nearer);
  }
  if (gaps[1 - nearer] < match.squared_distance) {
    improve(position, match, node.children + 1 - nearer);
  }
}

// Each cut halves the longest side of the sites' bounding box, and moves them to `spare`.
void PointTree::build(int number, Site* sites, Site* spare, int size, int& distinct) {
  Node node{};
  std::copy_n(sites->xyz, 3, node.lowest);
  std::copy_n(sites->xyz, 3, node.highest);
  for (const Site* site = sites; site < sites + size; ++site) {
    for (int axis = 0; axis < 3; ++axis) {
      node.lowest[axis] = min(node.lowest[axis], site->xyz[axis]);
      node.highest[axis] = max(node.highest[axis], site->xyz[axis]);
    }
  }
  const auto side = [&](int axis) { return node.highest[axis] - node.lowest[axis]; };
  int longest = 0;
  for (int axis = 1; axis < 3; ++axis) {
    longest = side(axis) > side(longest) ? axis : longest;
  }
  if (size <= kMostInLeaf || side(longest) == 0) {
    node.begin = distinct;
    keep_distinct(sites, sites + size, distinct);
    node.end = distinct;
    nodes_[number] = node;
    return;
  }

  // Between two adjacent numbers, the middle may round up to the higher.
  const double halfway = node.lowest[longest] + side(longest) / 2;
  const double cut = halfway < node.highest[longest] ? halfway : node.lowest[longest];
  const int below = partition(sites, size, longest, cut, spare);
  node.children = int(nodes_.size());
  nodes_[number] = node;
  nodes_.resize(nodes_.size() + 2);
  build(node.children, spare, sites, below, distinct);
  build(node.children + 1, spare + below, sites + below, size - below, distinct);
}

// Appends a leaf's sites to the first `distinct` ones. No cut parts repeats, so they meet here.
void PointTree::keep_distinct(const Site* begin, const Site* end, int& distinct) {
  Site* const first = &sites_[distinct];
  Site* last = first;
  for (const Site* site = begin; site < end; ++site) {
    Site* const same = std::find_if(first, last, [&](const Site& other) {
      return std::equal(site->xyz, site->xyz + 3, other.xyz);
    });
    if (same == last) {
      *last++ = *site;
    } else {
      same->row = min(same->row, site->row);
      ++same->count;
    }
  }
  distinct += int(last - first);
}

}  // namespace pcsimp
