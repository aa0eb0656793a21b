// Exact nearest neighbours, a box of probes at a time: gather the points near the box once, then
// let each probe shortlist them by distance and rank the shortlist without branching.
#include "features.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

constexpr int kShortlist = 128;

class Search {
 public:
  // Takes the points within `radius` of the box as candidates.
  void gather(const Cloud& cloud, const Box& box, float radius2) {
    int total = 0;
    leaves_.clear();
    pending_.assign(1, 0);
    while (!pending_.empty()) {
      const Box* other = &cloud.boxes[pending_.back()];
      pending_.pop_back();
      for (; norm2(max(max(other->lo - box.hi, box.lo - other->hi), Float4{})) <= radius2;
           ++other) {
        if (!other->right) {
          leaves_.push_back(other);
          total += other->size();
          break;
        }
        pending_.push_back(other->right);
      }
    }
    if (total > room_) {
      room_ = 2 * total;
      points_.reserve(room_);
      index_.reserve(room_);
      distance_.reserve(room_);
    }
    const Coordinates from = cloud.points.view(), to = points_.view();
    const Float4 lo = box.lo, hi = box.hi;
    int32_t* const index = index_.data();
    int size = 0;
    for (const Box* leaf : leaves_) {
      for (int i = leaf->begin, end = leaf->end; i < end; i += kLanes) {
        const Vectors p = from.eight(i);
        const auto gap = [&](Floats v, int a) {
          return max(max(splat(lo[a]) - v, v - splat(hi[a])), splat(0.f));
        };
        const Vectors outside{gap(p.x, 0), gap(p.y, 1), gap(p.z, 2)};
        const unsigned near = bits((outside.norm2() <= splat(radius2)) & first(end - i));
        to.set(size, p, near);
        pack(index + size, lane_numbers() + splat(i), near);
        size += count(near);
      }
    }
    to.set(size, Vectors{splat(kInfinity), splat(0.f), splat(0.f)});
    size_ = size;
  }

  // Writes the k nearest candidates and returns the last one's squared distance, or -1 if fewer
  // than k lie within the squared distance `limit`. The answer is sought from `guess` outwards.
  float nearest(Float4 probe, int k, float guess, float limit, int32_t* out) {
    const Coordinates points = points_.view();
    float* const distance = distance_.data();
    const int size = size_, roomy = min(2 * k + 2, kShortlist);
    float too_near = -1, too_far = kInfinity, bound = min(guess, limit);
    int found = 0;
    for (int i = 0; i < size; i += kLanes) {
      const Floats d = (points.eight(i) - probe).norm2();
      store(distance + i, d);
      found += count(bits(d <= splat(bound)));
    }
    for (int tries = 0; found < k || found > roomy; ++tries) {
      if (found < k && bound >= limit) {
        return -1;
      }
      (found < k ? too_near : too_far) = bound;
      const float scaled = bound * (1.5f * float(k) / float(max(found, 1)));
      bound = tries < 4 && scaled > too_near && scaled < too_far ? min(scaled, limit)
              : too_far > limit ? limit
                                : (max(too_near, 0.f) + too_far) / 2;
      if (bound <= too_near || bound >= too_far) {
        return nearest_among_ties(k, out);
      }
      found = 0;
      for (int i = 0; i < size; i += kLanes) {
        found += count(bits(load(distance + i) <= splat(bound)));
      }
    }

    float near[kShortlist + kLanes];
    int32_t rows[kShortlist + kLanes], keys[kShortlist + kLanes];
    const int32_t* const index = index_.data();
    for (int i = 0, n = 0; i < size; i += kLanes) {
      const Floats d = load(distance + i);
      const unsigned chosen = bits(d <= splat(bound));
      pack(near + n, d, chosen);
      pack(rows + n, load(index + i), chosen);
      n += count(chosen);
    }
    // A float's bits order as it does. The lowest seven give way to the place, which breaks ties.
    for (int i = 0; i < found; i += kLanes) {
      const Ints key = (load_as<Ints>(near + i) & splat(-kShortlist)) | (lane_numbers() + splat(i));
      store(keys + i, select(first(found - i), key, splat(INT32_MAX)));
    }
    int32_t best[kShortlist + kLanes];
    Floats farthest = splat(0.f);
    for (int i = 0, n = 0; i < found; i += 3 * kLanes) {
      const int rest = min(3, blocks(found - i, kLanes));
      Ints key[3], rank[3];
      for (int v = 0; v < 3; ++v) {
        key[v] = load(keys + i + kLanes * min(v, rest - 1));
        rank[v] = splat(0);
      }
      for (int j = 0; j < found; ++j) {
        for (int v = 0; v < 3; ++v) {
          rank[v] = rank[v] - (splat(keys[j]) < key[v]);
        }
      }
      for (int v = 0; v < rest; ++v) {
        const Ints wanted = rank[v] < splat(k);
        pack(best + n, load(rows + i + kLanes * v), bits(wanted));
        n += count(bits(wanted));
        farthest = max(farthest, keep(wanted, load(near + i + kLanes * v)));
      }
    }
    std::copy_n(best, k, out);
    return greatest(farthest);
  }

 private:
  float nearest_among_ties(int k, int32_t* out) {
    std::vector<std::pair<float, int32_t>> all(size_);
    for (int i = 0; i < size_; ++i) {
      all[i] = {distance_[i], index_[i]};
    }
    std::partial_sort(all.begin(), all.begin() + k, all.end());
    for (int i = 0; i < k; ++i) {
      out[i] = all[i].second;
    }
    return all[k - 1].first;
  }

  std::vector<const Box*> leaves_;
  std::vector<int> pending_;
  Points points_;
  Buffer<int32_t> index_;
  Buffer<float> distance_;
  int size_ = 0, room_ = 0;
};

}  // namespace

void find_neighbours(const Cloud& cloud, int stride, int k, float reach, int32_t* neighbours,
                     int threads) {
  constexpr int kBoxesPerTask = 32;
  constexpr float kTiny = 1e-30f;
  const std::vector<int> boxes = cloud.boxes_within(stride == 1 ? 32 : 96);
  const float reach2 = min(reach * reach, 1e30f);
  const int tasks = blocks(int(boxes.size()), kBoxesPerTask);
  for_tasks_with<Search>(tasks, threads_for(cloud.size, threads), [&](int task, Search& search) {
    float last = 4;  // the previous probe's squared radius
    for (int b = task * kBoxesPerTask; b < min(int(boxes.size()), (task + 1) * kBoxesPerTask);
         ++b) {
      const Box& box = cloud.boxes[boxes[b]];
      float gathered = -1;
      for (int probe = probe_count(box.begin, stride); probe < probe_count(box.end, stride);
           ++probe) {
        if (gathered < 0) {
          const float expected =
              box.size() >= k ? norm2(box.hi - box.lo) * float(k) / float(box.size()) : 4 * last;
          gathered = min(max(min(expected, 4 * last), kTiny), reach2);
          search.gather(cloud, box, gathered);
        }
        const Float4 p = cloud.points.view().at(probe * stride + stride / 2);
        int32_t* const out = neighbours + size_t(probe) * k;
        float radius2;
        while ((radius2 = search.nearest(p, k, 1.4f * last, gathered, out)) < 0 &&
               gathered < reach2) {
          search.gather(cloud, box, gathered = min(4 * gathered, reach2));
        }
        if (radius2 < 0) {
          std::fill_n(out, k, -1);
        } else {
          last = max(radius2, kTiny);
        }
      }
    }
  });
}

}  // namespace pcsimp
