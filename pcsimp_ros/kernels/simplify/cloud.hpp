// The distinct valid positions of an input, in Morton order.
#pragma once
#include <mutex>
#include <vector>

#include "common/buffer.hpp"

namespace pcsimp {

// The octree is not followed into cells of at most this many points.
constexpr int kLeafSize = 32;

struct Box {
  Float4 lo, hi;
  int begin, end;
  int right;  // the left child is the next box; 0 in a leaf
  int size() const { return end - begin; }
};
using Boxes = std::vector<Box>;

// The numbers of the largest boxes that have at most `limit` points, or are leaves, in order.
std::vector<int> boxes_within(const Boxes& boxes, int limit);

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
struct Validity {
  T limit;
  bool skip_origin;
  // It has no branch, so that the compiler can vectorise loops over it.
  bool operator()(T x, T y, T z) const {
    const T total = std::abs(x) + std::abs(y) + std::abs(z);
    const T largest = max(max(std::abs(x), std::abs(y)), std::abs(z));
    return (total > (skip_origin ? T(0) : T(-1))) & (largest <= limit);
  }
};

struct Cloud {
  int size = 0;
  int rows = 0;   // of the input
  int valid = 0;  // valid input rows, repeats included
  // input position = origin + unit * points, so float32 serves at any scale and offset
  std::array<double, 3> origin{};
  double unit = 1;
  double side = 0;        // of the octree's root cube, in units
  bool is_level = false;  // whether all points have one height, as those of a scan do
  Points points;
  Buffer<int32_t> index;  // the first input row at each position
  // How many Morton bits a point shares with the one before it, three to an octree level.
  // The first point has -1.
  Buffer<int16_t> shared_bits;
  std::vector<int32_t> parted;                  // parted[b]: how many points have b shared bits
  std::vector<std::array<int32_t, 2>> repeats;  // (input row, point) of each repeated position

  void allocate(int count);
  // How many cells are occupied at each level of the octree, until each point has its own.
  std::vector<int32_t> occupied() const;
  // The points at the ascending `positions`, in the same frame.
  Cloud take(const int32_t* positions, int count) const;
  // Writes the input rows of the points at these distinct places.
  void ascending_rows(const int32_t* places, int count, int64_t* found) const;
  // Where the octree first divides a cell that is no leaf.
  int division(Span span) const;
  // A tree of boxes over the points, which is built on first use.
  const Boxes& boxes(int threads) const;

 private:
  struct Lazy {
    std::once_flag once;
    Boxes boxes;
  };
  std::unique_ptr<Lazy> lazy_ = std::make_unique<Lazy>();
};

// Orders the rows whose coordinates are all at most `limit` in magnitude, and copies every row to
// `copy`, which may be the rows themselves.
template <class T>
Cloud order(Rows rows, T* copy, double limit, bool skip_origin, int threads);

}  // namespace pcsimp
