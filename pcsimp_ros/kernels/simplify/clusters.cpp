#include "simplify/clusters.hpp"

#include "simplify/members.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

// Walks down the boxes with the centres that can still win somewhere inside them.
struct Assignment {
  const Cloud& cloud;
  const Boxes& boxes;
  const float *centres, *scales;
  const bool* moving;
  int32_t* labels;

  Float4 centre(int c) const {
    return Float4{centres[3 * c], centres[3 * c + 1], centres[3 * c + 2], 0};
  }

  // The candidates are stack[from:].
  void visit(int b, std::vector<int>& stack, size_t from) const {
    const Box& box = boxes[b];
    const size_t to = stack.size();
    float bound = kInfinity;
    for (size_t s = from; s < to; ++s) {
      const Float4 c = centre(stack[s]);
      bound = min(bound, scales[stack[s]] * norm2(max(box.hi - c, c - box.lo)));
    }
    stack.resize(2 * to - from);
    size_t end = to;
    for (size_t s = from; s < to; ++s) {
      const Float4 c = centre(stack[s]);
      stack[end] = stack[s];
      end += scales[stack[s]] * norm2(max(max(box.lo - c, c - box.hi), Float4{})) <= bound;
    }
    stack.resize(end);
    if (end - to == 1) {
      std::fill(labels + box.begin, labels + box.end, stack[to]);
    } else if (box.right && box.size() > 96) {
      visit(b + 1, stack, to);
      visit(box.right, stack, to);
    } else {
      label(box, stack.data() + to, stack.data() + end);
    }
    stack.resize(to);
  }

  void label(const Box& box, const int* begin, const int* end) const {
    const auto stale = [&](int c) { return c < 0 || moving[c]; };
    if (std::none_of(begin, end, stale) &&
        std::none_of(labels + box.begin, labels + box.end, stale)) {
      return;
    }
    for (int i = box.begin; i < box.end; i += kLanes) {
      const Vectors p = cloud.points.view().eight(i);
      Floats best = splat(kInfinity);
      Ints nearest = splat(0);
      for (const int* c = begin; c < end; ++c) {
        const Floats d = (p - centre(*c)).norm2() * splat(scales[*c]);
        nearest = select(d < best, splat(*c), nearest);
        best = min(d, best);
      }
      if (i + kLanes <= box.end) {
        store(labels + i, nearest);
      } else {
        for (int lane = 0; i + lane < box.end; ++lane) {
          labels[i + lane] = nearest[lane];
        }
      }
    }
  }
};

// Weighted sums of the offsets within the bandwidth, and of their weights. Weights past the end are
// zero.
Float4 pull(Weighted members, int n, Float4 centre, float bandwidth) {
  Floats x{}, y{}, z{}, total{};
  for (int i = 0; i < n; i += kLanes) {
    const Vectors d = members.points.eight(i) - centre;
    const Floats w = keep(d.norm2() <= splat(bandwidth * bandwidth), load(members.weight + i));
    x = x + w * d.x;
    y = y + w * d.y;
    z = z + w * d.z;
    total = total + w;
  }
  return sums(x, y, z, total);
}

}  // namespace

void assign(const Cloud& cloud, int k, const float* centres, const float* scales,
            const bool* moving, int32_t* labels, int threads) {
  const Boxes& tree = cloud.boxes(threads);
  const std::vector<int> boxes = boxes_within(tree, max(8192, cloud.size / 32));
  const Assignment assignment{cloud, tree, centres, scales, moving, labels};
  for_tasks_with<std::vector<int>>(int(boxes.size()), threads_for(cloud.size, threads),
                                   [&](int task, auto& stack) {
                                     stack.resize(k);
                                     std::iota(stack.begin(), stack.end(), 0);
                                     assignment.visit(boxes[task], stack, 0);
                                   });
}

void describe(const Cloud& cloud, const float* weights, const int32_t* labels, int k,
              const bool* wanted, float bandwidth, int directions, const float* vectors,
              Description out, int threads) {
  const Members members(labels, cloud.size, k);
  long work = 0;
  for (int c = 0; c < k; ++c) {
    out.size[c] = members.sizes[c];
    work += wanted[c] ? members.sizes[c] : 0;
  }
  for_tasks_with<WeightedPoints>(
      k, threads_for(work, threads), [&](int c, WeightedPoints& scratch) {
        const int n = members.sizes[c];
        if (!wanted[c] || n == 0) {
          return;
        }
        scratch.reserve(n);
        const Weighted own = scratch.view();
        members.copy(c, cloud, weights, own.points, own.weight, own.place);
        for (int i = n; i < n + kLanes; ++i) {
          own.points.set(i, own.points.at(0));
        }

        Float4 centre{out.centre[3 * c], out.centre[3 * c + 1], out.centre[3 * c + 2], 0};
        Float4 shift = pull(own, n, centre, bandwidth);
        if (shift[3] == 0) {
          shift = pull(own, n, centre, kInfinity);
        }
        centre += shift / max(shift[3], 1e-30f);

        Floats x{}, y{}, z{}, total{};
        for (int i = 0; i < n; i += kLanes) {
          const Vectors d = own.points.eight(i) - centre;
          const Floats w = load(own.weight + i);
          x = x + w * abs(d.x);
          y = y + w * abs(d.y);
          z = z + w * abs(d.z);
          total = total + w;
          own.points.set(i, d);
        }
        const Float4 heights = sums(x, y, z, total);
        out.weight[c] = heights[3];
        for (int a = 0; a < 3; ++a) {
          out.centre[3 * c + a] = centre[a];
          out.height[3 * c + a] = heights[a] / heights[3];
        }
        for (int v = 0; v < directions; ++v) {
          const Float4 direction{vectors[3 * v], vectors[3 * v + 1], vectors[3 * v + 2], 0};
          Floats lo = splat(kInfinity), hi = splat(-kInfinity);
          for (int i = 0; i < n; i += kLanes) {
            const Floats along = own.points.eight(i).dot(direction);
            lo = min(lo, along);
            hi = max(hi, along);
          }
          out.lo[size_t(c) * directions + v] = least(lo);
          out.hi[size_t(c) * directions + v] = greatest(hi);
        }
      });
}

}  // namespace pcsimp
