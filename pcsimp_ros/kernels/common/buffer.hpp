// Arrays that are not cleared when made, with a vector's worth of room past the end.
#pragma once
#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "common/simd.hpp"

namespace pcsimp {

constexpr size_t kLargeBytes = 4 << 20;

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { reserve(size); }

  // Makes room for `size` items. Growing discards the contents.
  void reserve(size_t size) {
    if (data_ && size <= size_) {
      return;
    }
    const size_t bytes = (size + kLanes) * sizeof(T);
    const size_t mapped = bytes >= kLargeBytes ? bytes : 0;
    // Large arrays bypass malloc, which would keep them after use, and take huge pages.
    void* const memory =
        mapped ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
               : std::malloc(bytes);
    if (!memory || memory == MAP_FAILED) {
      throw std::bad_alloc();
    }
    if (mapped) {
      madvise(memory, bytes, MADV_HUGEPAGE);
    }
    std::memset(static_cast<char*>(memory) + size * sizeof(T), 0, kLanes * sizeof(T));
    data_ = std::unique_ptr<T, Free>(static_cast<T*>(memory), Free{mapped});
    size_ = size;
  }
  T* data() const { return data_.get(); }
  T& operator[](size_t i) const { return data_.get()[i]; }

 private:
  struct Free {
    size_t mapped;
    void operator()(T* memory) const { mapped ? void(munmap(memory, mapped)) : std::free(memory); }
  };
  std::unique_ptr<T, Free> data_{nullptr, Free{0}};
  size_t size_ = 0;
};

// The places in an array from `begin` up to `end`.
struct Span {
  int begin, end;
  int size() const { return end - begin; }
};

// A borrowed run of points, one array an axis.
struct Coordinates {
  float *x, *y, *z;
  Float4 at(ptrdiff_t i) const { return Float4{x[i], y[i], z[i], 0}; }
  Vectors eight(ptrdiff_t i) const { return {load(x + i), load(y + i), load(z + i)}; }
  void set(int i, Float4 p) const {
    x[i] = p[0];
    y[i] = p[1];
    z[i] = p[2];
  }
  void set(int i, const Vectors& p) const {
    store(x + i, p.x);
    store(y + i, p.y);
    store(z + i, p.z);
  }
  void set(int i, const Vectors& p, unsigned chosen) const {
    const Order order(chosen);
    set(i, Vectors{order(p.x), order(p.y), order(p.z)});
  }
};

struct Points {
  Buffer<float> x, y, z;
  void reserve(size_t size) {
    x.reserve(size);
    y.reserve(size);
    z.reserve(size);
  }
  Coordinates view() const { return {x.data(), y.data(), z.data()}; }
};

}  // namespace pcsimp
