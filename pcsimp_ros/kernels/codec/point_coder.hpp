// Codes points of an integer lattice exactly, and then whole numbers that belong to them.
#pragma once
#include "codec/entropy.hpp"

namespace pcsimp {

using Cell = std::array<int32_t, 3>;

// Twice a coordinate must fit in 31 bits, with room for the sum of two differences.
constexpr int kMostAxisBits = 28;

// The tree of a tile's points. Each pass halves every node's box along one axis. The lower half
// keeps the node's number, and if both halves hold points, the upper one becomes a new node.
class LatticeTree {
 public:
  // `bits` is the width of the coordinates along each axis. `points` is null for decoding.
  LatticeTree(const Cell* points, int count, Cell bits);

  template <class Coder>
  void code_positions(Coder& coder);

  // `values` has a number for each point, in the order of `rows` and `positions`. A decoder fills
  // it.
  template <class Coder>
  void code_values(Coder& coder, int64_t* values) const;

  // The rows of the given points, in the order in which they are decoded.
  std::vector<int32_t> rows() const;
  std::vector<Cell> positions() const;

 private:
  static constexpr int kNone = -1;

  struct Node {
    // The node that is taken as the nearest one below and above, along each axis.
    int32_t neighbours[3][2];
    int32_t elder;  // the node that this one was split from
    bool is_single;
    uint8_t history;       // one bit for each of the last passes, set if both halves held points
    uint8_t passes_alone;  // the passes that it has been through since it became single
  };
  // The points that the encoder has in a node.
  struct Members {
    int32_t begin, end;
  };
  struct Given {
    Cell position;
    int32_t row;
  };

  // A node above the boundary of a split neighbour adds `step` to that neighbour's number.
  struct Half {
    int32_t boundary = INT32_MAX;
    int32_t step = 0;
  };

  // What a node's neighbours say of its halves along one axis.
  using Clues = Contexts<5>;

  Clues clues(int number, int axis, int bit) const;
  template <class Stream>
  void halve(Stream& stream, int number, int axis, int bit);
  template <class Stream>
  void settle(Stream& stream, int number, int axis, int bit);
  int32_t partition(int number, int axis, int32_t half);
  void split(int number, int axis, int32_t half, int32_t first_upper);
  void renew_neighbours(int first_new, int axis);
  template <class Stream>
  void code_repeats(Stream& stream);
  int32_t centre(int number, int axis) const { return centres_[axis][number + 1]; }

  int count_;
  Cell bits_;
  std::vector<Node> nodes_;
  // The numbers of the nodes whose positions are not yet known in full, in ascending order.
  std::vector<int32_t> open_;
  std::vector<Half> halves_;  // This too starts with a spare place.
  // In half steps. Each starts with a spare place, so that kNone may be looked up as well.
  std::vector<int32_t> centres_[3];
  // The encoder's copy of the first member's position, which is all that a single node needs.
  std::vector<Cell> firsts_;
  std::vector<Members> members_;
  std::vector<Given> given_;
  std::vector<int32_t> repeats_;
};

}  // namespace pcsimp
