// Exact nearest neighbours, a box of probes at a time: gather the points near the box once, then
// let each probe shortlist them by distance and rank the shortlist without branching.
#include "simplify/candidates.hpp"
#include "simplify/features.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

constexpr int kShortlist = 128;

class Search {
 public:
  // Takes the points within `radius` of the box as candidates.
  void gather(const Cloud& cloud, const Boxes& tree, const Box& box, float radius2) {
    runs_.clear();
    for_leaves_near(tree, box, radius2, pending_,
                    [&](const Box& leaf) { runs_.push_back({leaf.begin, leaf.end}); });
    candidates_.gather(cloud, runs_, box, radius2);
    if (candidates_.size >= room_) {
      room_ = 2 * candidates_.size;
      distance_.reserve(room_);
    }
  }

  // Writes the k nearest candidates and returns the last one's squared distance, or -1 if fewer
  // than k lie within the squared distance `limit`. The answer is sought from `guess` outwards.
  float nearest(Float4 probe, int k, float guess, float limit, int32_t* out) {
    const Coordinates points = candidates_.points.view();
    float* const distance = distance_.data();
    const int size = candidates_.size, roomy = min(2 * k + 2, kShortlist);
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
    const int32_t* const index = candidates_.places.data();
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
    std::vector<std::pair<float, int32_t>> all(candidates_.size);
    for (int i = 0; i < candidates_.size; ++i) {
      all[i] = {distance_[i], candidates_.places[i]};
    }
    std::partial_sort(all.begin(), all.begin() + k, all.end());
    for (int i = 0; i < k; ++i) {
      out[i] = all[i].second;
    }
    return all[k - 1].first;
  }

  std::vector<Span> runs_;
  std::vector<int> pending_;
  Candidates candidates_;
  Buffer<float> distance_;
  int room_ = 0;
};

}  // namespace

void find_neighbours(const Cloud& cloud, int stride, int k, float reach, int32_t* neighbours,
                     int threads) {
  constexpr int kBoxesPerTask = 32;
  constexpr float kTiny = 1e-30f;
  const Boxes& tree = cloud.boxes(threads);
  const std::vector<int> boxes = boxes_within(tree, stride == 1 ? 32 : 96);
  const float reach2 = min(reach * reach, kLongestSquaredReach);
  const int tasks = blocks(int(boxes.size()), kBoxesPerTask);
  for_tasks_with<Search>(tasks, threads_for(cloud.size, threads), [&](int task, Search& search) {
    float last = 4;  // the previous probe's squared radius
    for (int b = task * kBoxesPerTask; b < min(int(boxes.size()), (task + 1) * kBoxesPerTask);
         ++b) {
      const Box& box = tree[boxes[b]];
      float gathered = -1;
      for (int probe = probe_count(box.begin, stride); probe < probe_count(box.end, stride);
           ++probe) {
        if (gathered < 0) {
          const float expected =
              box.size() >= k ? norm2(box.hi - box.lo) * float(k) / float(box.size()) : 4 * last;
          gathered = min(max(min(expected, 4 * last), kTiny), reach2);
          search.gather(cloud, tree, box, gathered);
        }
        const Float4 p = cloud.points.view().at(probe * stride + stride / 2);
        int32_t* const out = neighbours + size_t(probe) * k;
        float radius2;
        while ((radius2 = search.nearest(p, k, 1.4f * last, gathered, out)) < 0 &&
               gathered < reach2) {
          search.gather(cloud, tree, box, gathered = min(4 * gathered, reach2));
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
