// The default method's groups. Boxes of the cloud's octree are cut in two again and again, wherever
// a cut gains the most, and each group that is left gives one real point.
#pragma once
#include "simplify/gain.hpp"
#include "simplify/roots.hpp"

namespace pcsimp {

// What it costs to stand for a member, beside its distance. All costs count by its weight.
struct Costs {
  const float* normals;  // by probe
  float plane;           // for each unit of the distance along its normal
  float tail;            // for each unit past the gain's `tail_start`
};

// How much each point's error counts.
struct Weights {
  const float* by_probe;
  const int32_t* probe_of;  // by point
  const float* importance;  // a further factor by input row, or null
};

class GainTree {
 public:
  // A run of points counts as one member: its middle point, with the weight of so many. A point
  // that shares at most `run_bits` with the one before starts a run. A cut takes `steps` of
  // 2-means.
  GainTree(const Cloud& cloud, const Weights& weights, const std::vector<Root>& roots, int run_bits,
           Gain gain, int steps, int threads);

  // Splits every group that gains at least this, and returns the number of groups.
  int split(float threshold);
  // Undoes the splits that gain the least, until `count` groups are left.
  void prune(int count);

  // These write a point for each group that `prune` left: the one nearest its centre, or the one
  // among eight near that which stands best for the others.
  void central_points(int32_t* kept) const;
  void medoids(const Costs& costs, int32_t* kept) const;
  // Writes how many points each group has.
  void count_points(int32_t* sizes) const;
  // Gives each point the value of its group.
  void spread(const int32_t* by_group, int32_t* by_point) const;

  int cloud_size() const { return cloud_.size; }
  int kept_count() const { return kept_count_; }

 private:
  // A float's bits order as it does. A group always ranks below its parent, and 0 is never split.
  using Rank = uint32_t;

  static int middle_of(const int32_t* run) { return (run[0] + run[1]) >> 1; }

  struct Group {
    Span span;
    Rank rank;
    int children;  // the first of two, or 0
    int middle;    // where the second child would start
    int central;   // the member nearest the centre
  };
  // A stretch of the cloud that one thread works on. Its first groups are the roots.
  struct Part {
    Span points;
    std::vector<Root> roots;
    std::vector<Group> groups;
    MemberList list;
    Buffer<int32_t> runs;     // where in the cloud each member's run starts, and the last one ends
    std::vector<int> leaves;  // the groups that `prune` left
    int first_kept;           // the number of the first of those in the whole tree

    int count() const { return int(groups.size() + roots.size()) / 2; }
    int members() const { return groups[roots.size() - 1].span.end; }
    int place_of(int member) const { return middle_of(&runs[member]); }
  };
  struct Scratch {
    std::vector<int> groups;
    Bundler bundler;
    Partitioner partitioner;
  };

  void start(Part& part) const;
  void measure(Part& part, size_t first, Scratch& scratch) const;
  int medoid(const Part& part, const Group& group, const Costs& costs, Bundle& bundle) const;

  const Cloud& cloud_;
  Weights weights_;
  int run_bits_;
  Gain gain_;
  int steps_;
  int threads_;
  bool is_started_ = false;
  int kept_count_ = 0;
  std::vector<Part> parts_;
};

}  // namespace pcsimp
