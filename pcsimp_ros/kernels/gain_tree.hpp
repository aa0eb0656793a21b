// The default method's groups. Boxes of the cloud's octree are cut in two again and again, wherever
// a cut gains the most, and each group that is left gives one real point.
#pragma once
#include "bisection.hpp"

namespace pcsimp {

// A group with a gap gains at least this.
constexpr float kAboveAnyGain = 1e15f;

// What splitting a group is worth. Lengths are in the cloud's units.
struct Gain {
  float thickness;  // for each unit of the members' distance from the group's plane
  float tail;       // for each unit by which a member lies past `tail_start`
  float tail_start;
  float gap;  // a group with a member farther than this from its central point goes first
};

// How groups are settled and their points chosen.
struct Choice {
  int batch;                // neighbouring groups trade members, this many at most
  int steps;                // of Lloyd's algorithm
  const float* normals;     // by probe
  const int32_t* probe_of;  // by point
  float plane;  // cost of a member's distance along its normal, beside weight * distance
};

// Returns the largest boxes that should need at most `most` groups. A box is taken to need one for
// each `voxel` squared of its cross-section, or more if its size times its width is over `usual`.
std::vector<Span> first_groups(const Cloud& cloud, float voxel, float usual, float most);

class GainTree {
 public:
  GainTree(const Cloud& cloud, const float* weights, const std::vector<Span>& roots, Gain gain,
           int threads);

  // Splits every group that gains at least this, and returns the number of groups.
  int split(float threshold);

  // Keeps the best splits that give `count` groups. Writes their points, and each point's group.
  void choose(int count, const Choice& choice, int32_t* kept, int32_t* group_of);

  int cloud_size() const { return cloud_.size; }

 private:
  // A float's bits order as it does. A group always ranks below its parent, and 0 is never split.
  using Rank = uint32_t;

  struct Group {
    float centre[3], axis[3];
    Span span;
    Rank rank;
    int children;  // the first of two, or 0
  };
  // A run of the cloud that one thread works on. Its first groups are the roots.
  struct Part {
    Span points;
    Weighted members;
    int roots;
    std::vector<Group> groups;
    int count() const { return (int(groups.size()) + roots) / 2; }
  };

  void start(Part& part) const;
  void measure(Part& part, size_t first) const;
  float gain_from_gaps(Coordinates points, Span span, Float4 centre) const;
  std::vector<int> undo_worst_splits(int count);

  const Cloud& cloud_;
  const float* weights_;
  Gain gain_;
  int threads_;
  bool is_started_ = false;
  WeightedPoints members_;
  std::vector<Part> parts_;
};

}  // namespace pcsimp
