// A vote goes through a batch of points in steps. The steps choose by masks and by sorting points
// into lists, since a branch on a point's fate would be mispredicted.
#include "map/votes.hpp"

#include <algorithm>

namespace pcsimp {
namespace {

constexpr int kMost = Directions::kMost;
// A verdict is positive if the point was seen through, and negative if it was seen.
constexpr float kSeen = -1;
constexpr float kUnknown = 0;

// Some of the places of a batch.
struct Places {
  int32_t places[kMost + kLanes];
  int size = 0;

  // Appends those of the eight numbers from `first` on whose lanes are chosen.
  void append(int first, unsigned chosen) {
    pack(places + size, lane_numbers() + splat(first), chosen);
    size += count(chosen);
  }
  // Takes the places below `end` whose flags are set.
  void choose(const int32_t* flags, int end) {
    size = 0;
    for (int i = 0; i < end; i += kLanes) {
      append(i, bits((load(flags + i) > splat(0)) & first(end - i)));
    }
  }
  int operator[](int i) const { return places[i]; }
};

// The windows of some pixels, with an array for each field.
struct Windows {
  float nearest[kMost], farthest[kMost], elevation[kMost], is_thin[kMost];

  void fetch(const RangeImage& image, const int32_t* pixels, int size) {
    for (int i = 0; i < size; i += kLanes) {
      const auto fields = transposed([&](int lane) {
        return load_as<Float4>(&image.window(pixels[min(i + lane, size - 1)]));
      });
      store(nearest + i, fields[0]);
      store(farthest + i, fields[1]);
      store(elevation + i, fields[2]);
      store(is_thin + i, fields[3]);
    }
  }
};

class Voter {
 public:
  Voter(const Ballot& ballot, const RangeImage& image, const Viewpoint& viewpoint,
        const VoteRules& rules)
      : ballot_(ballot), image_(image), grid_(image.grid()), viewpoint_(viewpoint), rules_(rules) {}

  VoteCount vote(int begin, int end) {
    while (begin < end) {
      begin = choose_rows(begin, end);
      project();
      look_up();
      judge_plain_cases();
      judge_behind();
      judge_in_front();
      judge_repeated_rays();
      score();
    }
    return count_;
  }

 private:
  float margin_at(float range) const { return rules_.margin + rules_.margin_by_range * range; }

  // Takes a batch of the rows that are not surely there, and returns where it has stopped.
  int choose_rows(int begin, int end) {
    rows_.size = 0;
    for (; begin + kLanes <= end && rows_.size + kLanes <= kMost; begin += kLanes) {
      rows_.append(begin, bits(load(ballot_.scores + begin) > splat(rules_.surely_there)));
    }
    for (; begin < end && rows_.size < kMost; ++begin) {
      rows_.append(begin, ballot_.scores[begin] > rules_.surely_there);
    }
    return begin;
  }

  void project() {
    const int size = rows_.size;
    double xyz[3][kMost];
    for (int i = 0; i < size; ++i) {
      const size_t row = rows_[i];
      for (int axis = 0; axis < 3; ++axis) {
        xyz[axis][i] = ballot_.xyz[3 * row + axis];
      }
      scores_[i] = ballot_.scores[row];
    }
    // The anchors ascend, so each one's points lie side by side. They share a transform.
    for (int begin = 0, end = 0; begin < size; begin = end) {
      const int anchor = ballot_.anchors[rows_[begin]];
      const auto is_its = [&](int row) { return ballot_.anchors[row] == anchor; };
      const int32_t* const rows = rows_.places;
      end = is_its(rows[size - 1])
                ? size
                : int(std::partition_point(rows + begin, rows + size, is_its) - rows);
      const Matrix matrix = product(viewpoint_.sensor_from_map, ballot_.corrections[anchor]);
      points_.move(begin, end, matrix, [&](int i, int axis) { return xyz[axis][i]; });
      const int age = std::abs(anchor - viewpoint_.anchor);
      std::fill(has_stayed_ + begin, has_stayed_ + end, age == 0 || age >= rules_.thin_age);
      std::fill(is_same_place_ + begin, is_same_place_ + end, 0);
      for (int i = begin; age == 0 && i < end; ++i) {
        is_same_place_[i] = ballot_.sensors[rows_[i]] == viewpoint_.sensor;
      }
    }
    points_.project(size, image_.is_planar());
  }

  // A point that is out of view gets the first pixel, and its verdict ignores that.
  void look_up() {
    const int size = rows_.size;
    const float reach = image_.farthest() + rules_.margin;
    const float thickness = image_.is_planar() ? rules_.plane_tolerance : kInfinity;
    for (int i = 0; i < size; ++i) {
      const int row = pixel_rows_[i] = grid_.row_of(points_.elevation[i]);
      const int column = pixel_columns_[i] = grid_.column_of(points_.azimuth[i]);
      is_in_view_[i] = (row >= 0) & (row < grid_.rows) & (points_.range[i] <= reach) &
                       (std::abs(points_.local[2][i]) <= thickness);
      pixels_[i] = is_in_view_[i] * (row * grid_.columns + column);
    }
    windows_.fetch(image_, pixels_, size);
  }

  // Most points lie at the nearest return of their window, or behind all of its returns.
  void judge_plain_cases() {
    const int size = rows_.size;
    int32_t is_behind[kMost] = {}, is_in_front[kMost] = {}, is_repeated[kMost] = {};
    for (int i = 0; i < size; ++i) {
      const float range = points_.range[i];
      const float margin = margin_at(range);
      const int is_at = std::abs(windows_.nearest[i] - range) <= margin;
      const int is_plain = is_at & ((is_same_place_[i] ^ 1) | (windows_.is_thin[i] > 0));
      const int is_hidden = windows_.farthest[i] < range - margin;
      const int is_in_doubt = is_in_view_[i] & (is_plain ^ 1) & (is_hidden ^ 1);
      const int is_beyond = windows_.nearest[i] < range;
      const int is_seen = (is_in_view_[i] & is_plain) | (is_in_doubt & is_at);
      const float thin_weight = has_stayed_[i] * windows_.is_thin[i] * rules_.thin_weight;
      verdicts_[i] = is_seen ? kSeen : kUnknown;
      seen_weights_[i] = max(rules_.seen_weight, float(is_plain) * thin_weight);
      is_behind[i] = is_in_doubt & (is_at ^ 1) & is_beyond;
      is_in_front[i] = is_in_doubt & (is_at ^ 1) & (is_beyond ^ 1);
      is_repeated[i] = is_in_doubt & is_same_place_[i];
    }
    behind_.choose(is_behind, size);
    in_front_.choose(is_in_front, size);
    repeated_.choose(is_repeated, size);
  }

  // A point behind the nearest return is seen if it lies at any other return of its window.
  void judge_behind() {
    for (int j = 0; j < behind_.size; ++j) {
      const int i = behind_[j];
      const float range = points_.range[i];
      const Floats ranges = load(image_.range_at(pixel_rows_[i], pixel_columns_[i]) - kHalfWindow);
      const Ints is_at = abs(ranges - splat(range)) <= splat(margin_at(range));
      verdicts_[i] = kSeen * float(bits(is_at & first(kWindow)) != 0);
    }
  }

  // A point in front of its window's returns is judged by the next returns below and above it.
  void judge_in_front() {
    const int size = in_front_.size;
    float ranges[kMost], elevations[kMost], own_ranges[kMost], own_elevations[kMost];
    int32_t pixels[kMost], down[kMost], up[kMost], is_same_place[kMost];
    for (int j = 0; j < size; ++j) {
      const int i = in_front_[j];
      ranges[j] = points_.range[i];
      elevations[j] = points_.elevation[i];
      own_ranges[j] = windows_.nearest[i];
      own_elevations[j] = windows_.elevation[i];
      is_same_place[j] = is_same_place_[i];
      pixels[j] = pixels_[i];
      down[j] = image_.rows_down(pixels_[i]);
      up[j] = image_.rows_up(pixels_[i]);
    }

    const int farthest_row = min(rules_.farthest_row, RangeImage::kNoRow - 1);
    int32_t has_below[kMost], has_above[kMost], pixels_below[kMost], pixels_above[kMost];
    for (int j = 0; j < size; ++j) {
      const int is_empty = own_ranges[j] == kInfinity;
      const int is_own_above = own_elevations[j] > elevations[j];
      const int rows_down = down[j] * (is_empty | is_own_above);
      const int rows_up = up[j] * (is_empty | (is_own_above ^ 1));
      has_below[j] = rows_down <= farthest_row;
      has_above[j] = rows_up <= farthest_row;
      pixels_below[j] = pixels[j] - has_below[j] * rows_down * grid_.columns;
      pixels_above[j] = pixels[j] + has_above[j] * rows_up * grid_.columns;
    }
    Windows below, above;
    below.fetch(image_, pixels_below, size);
    above.fetch(image_, pixels_above, size);

    const int is_planar = image_.is_planar();
    float verdicts[kMost];
    for (int j = 0; j < size; ++j) {
      const float range = ranges[j];
      // This is the chance that a thin object at this range would have been hit.
      const float weight = min(1.f, rules_.thin_object * grid_.pixels_a_radian / range);
      const float between = judge_between(below, above, j, range, elevations[j], weight);
      // At the edge of what returned, only a ray that passes right through the point says anything.
      const int is_empty = own_ranges[j] == kInfinity;
      const int is_on_ray = std::abs(own_elevations[j] - elevations[j]) * range < rules_.same_ray;
      const int is_pierced = (is_empty ^ 1) & (is_on_ray | is_planar);
      // With no return above or below, the frame may not cover this direction at all.
      const int is_covered = has_below[j] | has_above[j] | is_planar;
      const float no_return =
          float(is_empty & is_same_place[j] & is_covered) * rules_.no_return_weight;
      const float at_edge = is_pierced ? weight : no_return;
      verdicts[j] = has_below[j] & has_above[j] ? between : at_edge;
    }
    for (int j = 0; j < size; ++j) {
      verdicts_[in_front_[j]] = verdicts[j];
    }
  }

  // Returns the verdict of the returns at place j of both lists, on a point between them.
  float judge_between(const Windows& below, const Windows& above, int j, float range,
                      float elevation, float weight) const {
    const float margin = margin_at(range);
    const float range_below = below.nearest[j], range_above = above.nearest[j];
    const bool is_seen =
        min(std::abs(range_below - range), std::abs(range_above - range)) <= margin;
    // Across a plane, the inverse of the range is nearly linear in the elevation. This finds the
    // ground between two rings, however flat the angle at which they strike it.
    const float over_below = elevation - below.elevation[j];
    const float under_above = above.elevation[j] - elevation;
    const float spread = max(above.elevation[j] - below.elevation[j], kTinyDivisor);
    const float slope = (1 / range_above - 1 / range_below) / spread;
    const float inverse = 1 / range_below + slope * over_below;
    const float tolerance = std::abs(slope) * rules_.surface_tolerance / range;
    const bool is_on_surface = (range + margin) * (inverse + tolerance) >= 1;

    const float nearer_range = over_below < under_above ? range_below : range_above;
    const float miss = min(over_below, under_above) * range;
    const float if_passed =
        (nearer_range > range) & (miss <= rules_.farthest_miss) ? weight : kUnknown;
    return is_seen ? kSeen : is_on_surface ? kUnknown : if_passed;
  }

  // If the very ray that gave a point has been sent again, its neighbours do not matter.
  void judge_repeated_rays() {
    for (int j = 0; j < repeated_.size; ++j) {
      const int i = repeated_[j];
      const float range = points_.range[i];
      const float ray_range = *image_.range_at(pixel_rows_[i], pixel_columns_[i]);
      const Direction ray = image_.direction_at(pixel_rows_[i], pixel_columns_[i]);
      const float miss = std::abs(ray.elevation - points_.elevation[i]) +
                         std::abs(ray.azimuth - points_.azimuth[i]);
      const bool ends_behind = (ray_range < kInfinity) & (ray_range > range + margin_at(range));
      verdicts_[i] = ends_behind & (miss * range < rules_.same_ray) ? 1 : verdicts_[i];
    }
  }

  void score() {
    const int size = rows_.size;
    int32_t is_seen_through[kMost] = {};
    int seen = 0, seen_through = 0;
    for (int i = 0; i < size; ++i) {
      const float score = scores_[i], verdict = verdicts_[i], weight = seen_weights_[i];
      const float lowest_if_thin = rules_.lowest_if_thin, lowest_if_not = rules_.lowest_score;
      const float lowest = weight > rules_.seen_weight ? lowest_if_thin : lowest_if_not;
      const float lowered = max(score - weight, min(score, lowest));
      const float raised = min(score + verdict, rules_.highest_score);
      scores_[i] = verdict > 0 ? raised : verdict < 0 ? lowered : score;
      is_seen_through[i] = verdict > 0;
      seen += verdict < 0;
      // A ghost that is long gone says nothing more about how well the frames agree.
      seen_through += (verdict > 0) & (raised < rules_.highest_score);
    }
    count_ += {seen, seen_through};
    for (int i = 0; i < size; ++i) {
      ballot_.scores[rows_[i]] = scores_[i];
    }
    Places witnessed;
    witnessed.choose(is_seen_through, size);
    for (int j = 0; j < witnessed.size; ++j) {
      ballot_.witnesses[rows_[witnessed[j]]] = viewpoint_.anchor;
    }
  }

  const Ballot ballot_;
  const RangeImage& image_;
  const PixelGrid grid_;
  const Viewpoint viewpoint_;
  const VoteRules rules_;
  VoteCount count_;

  Places rows_;  // The batch's rows in the ballot. The arrays below have a place for each.
  Directions points_;
  Windows windows_;
  int32_t pixels_[kMost], pixel_rows_[kMost], pixel_columns_[kMost];
  int32_t is_in_view_[kMost];
  int32_t is_same_place_[kMost];  // Whether the image's sensor saw the point from the same pose.
  float has_stayed_[kMost];       // This is 0 if the point may be of a slow mover, and else 1.
  float scores_[kMost], verdicts_[kMost];
  float seen_weights_[kMost];  // What the point's score falls by if it is seen.
  Places behind_, in_front_, repeated_;
};

}  // namespace

VoteCount vote_on(const Ballot& ballot, int begin, int end, const RangeImage& image,
                  const Viewpoint& viewpoint, const VoteRules& rules) {
  return Voter(ballot, image, viewpoint, rules).vote(begin, end);
}

}  // namespace pcsimp
