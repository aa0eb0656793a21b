// The distinct valid positions of an input, in Morton order, with a tree of boxes over them.
#pragma once
#include <vector>

#include "buffer.hpp"

namespace pcsimp {

struct Box {
  Float4 lo, hi;
  int begin, end;
  int right;  // the left child is the next box; 0 in a leaf
  int size() const { return end - begin; }
};

// Rows of three coordinates with any strides and alignment.
struct Rows {
  const char* data;
  int size;
  ptrdiff_t row_stride, column_stride;
  template <class T>
  T at(int row, int axis) const {
    return load_as<T>(data + row * row_stride + axis * column_stride);
  }
};

// A point is valid if it is finite and within the limit. With `skip_origin`, (0, 0, 0) is not.
template <class T>
bool is_valid(const T* p, T limit, bool skip_origin) {
  const bool is_sane =
      std::abs(p[0]) <= limit && std::abs(p[1]) <= limit && std::abs(p[2]) <= limit;
  return is_sane && !(skip_origin && p[0] == 0 && p[1] == 0 && p[2] == 0);
}

struct Cloud {
  int size = 0;
  int valid = 0;  // valid input rows, repeats included
  // input position = origin + unit * points, so float32 serves at any scale and offset
  std::array<double, 3> origin{};
  double unit = 1;
  double side = 0;  // of the octree's root cube, in units
  Points points;
  Buffer<int32_t> index;  // the first input row at each position
  // How many Morton bits a point shares with the one before it, three to an octree level.
  // The first point has -1.
  Buffer<int16_t> shared_bits;
  std::vector<int32_t> parted;                  // parted[b]: how many points have b shared bits
  std::vector<std::array<int32_t, 2>> repeats;  // (input row, point) of each repeated position
  std::vector<Box> boxes;

  void allocate(int count);
  void build_boxes(int threads);
  // How many cells are occupied at each level of the octree, until each point has its own.
  std::vector<int32_t> occupied() const;
  // The points at the ascending `positions`, in the same frame.
  Cloud take(const int32_t* positions, int count) const;
  // The numbers of the largest boxes that are small enough, or are leaves, in order.
  template <class IsSmall>
  std::vector<int> largest_boxes(IsSmall is_small, int root = 0) const {
    std::vector<int> found, pending(boxes.empty() ? 0 : 1, root);
    while (!pending.empty()) {
      int number = pending.back();
      pending.pop_back();
      for (; boxes[number].right && !is_small(boxes[number]); ++number) {
        pending.push_back(boxes[number].right);
      }
      found.push_back(number);
    }
    return found;
  }
  std::vector<int> boxes_within(int limit) const {
    return largest_boxes([=](const Box& box) { return box.size() <= limit; });
  }
};

// Orders the rows whose coordinates are all at most `limit` in magnitude, and copies every row to
// `copy`, which may be the rows themselves.
template <class T>
Cloud order(Rows rows, T* copy, double limit, bool skip_origin, int threads);

}  // namespace pcsimp
