#include "simplify/cover.hpp"

#include <algorithm>

#include "simplify/candidates.hpp"

namespace pcsimp {
namespace {

// In a dense part of the cloud, even samples of these sizes stand for the rest.
constexpr int kMostOptions = 16;
constexpr int kMostTargets = 32;
// All that a centre covers lies within twice the reach of any point that it covers. This is the
// square of that factor, with room for rounding.
constexpr float kSquaredView = 4.01f;
// A target's worth is one over the sum of this and its squared distance, in reaches.
constexpr float kSoftening = 0.25f;

// The places of some points.
struct List {
  std::vector<int32_t> places;
  int size = 0;

  void clear(int room) {
    places.resize(max(places.size(), size_t(room + kLanes)));
    size = 0;
  }
  // Adds the chosen ones of eight points in a row.
  void add(int first_place, Ints is_chosen) {
    const unsigned chosen = bits(is_chosen);
    pack(&places[size], lane_numbers() + splat(first_place), chosen);
    size += count(chosen);
  }
  // Keeps at most so many, at even steps.
  void thin(int most) {
    if (size > most) {
      for (int i = 0; i < most; ++i) {
        places[i] = places[(2L * i + 1) * size / (2 * most)];
      }
      size = most;
    }
  }
};

class Sweep {
 public:
  Sweep(const Cloud& cloud, float reach, int threads, Cover& cover)
      : points_(cloud.points.view()),
        boxes_(cloud.boxes(threads)),
        squared_reach_(reach * reach),
        cover_(cover) {}

  // Adds a centre that covers the point at this place.
  void cover(int place) {
    look_around(points_.at(place));
    add_centre(targets_.size > 1 ? best_option(points_.at(place)) : place);
  }

 private:
  // Lists the options, which would cover the point, and the targets, which they might cover too.
  void look_around(Float4 point) {
    const float squared_view = kSquaredView * squared_reach_;
    int room = 0;
    runs_.clear();
    for_leaves_near(boxes_, {point, point, 0, 0, 0}, squared_view, pending_, [&](const Box& leaf) {
      if (runs_.empty() || runs_.back().end != leaf.begin) {
        runs_.push_back({leaf.begin, leaf.begin});
      }
      runs_.back().end = leaf.end;
      room += leaf.size();
    });
    options_.clear(room);
    targets_.clear(room);
    for (const Span run : runs_) {
      for (int i = run.begin; i < run.end; i += kLanes) {
        const Floats distance = (points_.eight(i) - point).norm2();
        const Ints is_live = first(run.end - i);
        const Ints is_open = load(&cover_.distances[i]) > splat(squared_reach_);
        options_.add(i, is_live & (distance <= splat(squared_reach_)));
        targets_.add(i, is_live & is_open & (distance <= splat(squared_view)));
      }
    }
    options_.thin(kMostOptions);
    targets_.thin(kMostTargets);
  }

  // A target counts more the nearer it is to the point, since the sweep would leave it behind.
  int best_option(Float4 point) const {
    Float4 targets[kMostTargets];  // x, y, z and worth
    for (int t = 0; t < targets_.size; ++t) {
      const Float4 target = points_.at(targets_.places[t]);
      const float worth = 1 / (kSoftening + norm2(target - point) / squared_reach_);
      targets[t] = Float4{target[0], target[1], target[2], worth};
    }
    int best = options_.places[0];
    float best_score = 0;
    for (int i = 0; i < options_.size; i += kLanes) {
      const auto place_of = [&](int lane) {
        return options_.places[min(i + lane, options_.size - 1)];
      };
      const auto [x, y, z, unused] =
          transposed([&](int lane) { return points_.at(place_of(lane)); });
      Floats scores{};
      for (int t = 0; t < targets_.size; ++t) {
        const Ints covers = (Vectors{x, y, z} - targets[t]).norm2() <= splat(squared_reach_);
        scores = scores + keep(covers, splat(targets[t][3]));
      }
      if (greatest(scores) > best_score) {
        best_score = greatest(scores);
        best = place_of(least_lane(splat(0.f) - scores));
      }
    }
    return best;
  }

  // Gives the new centre every point within reach that has no nearer one.
  void add_centre(int place) {
    const Float4 centre = points_.at(place);
    const Ints label = splat(int32_t(cover_.centres.size()));
    for (const Span run : runs_) {
      for (int i = run.begin; i < run.end; i += kLanes) {
        const Floats distance = (points_.eight(i) - centre).norm2();
        const Floats before = load(&cover_.distances[i]);
        const Ints is_taken = (distance < before) & (distance <= splat(squared_reach_));
        store(&cover_.distances[i], select(is_taken, distance, before));
        store(&cover_.labels[i], select(is_taken, label, load(&cover_.labels[i])));
      }
    }
    cover_.centres.push_back(place);
  }

  const Coordinates points_;
  const Boxes& boxes_;
  const float squared_reach_;
  Cover& cover_;
  std::vector<int> pending_;
  std::vector<Span> runs_;  // the stretches of the cloud that hold the options and the targets
  List options_;
  List targets_;
};

}  // namespace

Cover find_cover(const Cloud& cloud, float reach, int most_centres, int threads) {
  Cover cover{{}, Buffer<int32_t>(cloud.size), Buffer<float>(cloud.size)};
  std::fill_n(cover.labels.data(), cloud.size, -1);
  std::fill_n(cover.distances.data(), cloud.size, kInfinity);
  Sweep sweep(cloud, reach, threads, cover);
  for (int place = 0; place < cloud.size && int(cover.centres.size()) <= most_centres; ++place) {
    if (cover.labels[place] < 0) {
      sweep.cover(place);
    }
  }
  return cover;
}

}  // namespace pcsimp
