#include "groups.hpp"
#include "parallel.hpp"

namespace pcsimp {
namespace {

constexpr float kFirst = 1e15f;  // above any ordinary gain

template <class T>
Float4 vector_of(const T* v) {
  return Float4{float(v[0]), float(v[1]), float(v[2]), 0};
}

// Moves the members beyond the plane to the end, and returns where they start.
int partition(Weighted m, int begin, int end, Float4 through, Float4 axis, Weighted spare) {
  const auto copy = [](Weighted to, int j, Weighted from, int i) {
    to.points.set(j, from.points.eight(i));
    store(to.weight + j, load(from.weight + i));
    store(to.place + j, load(from.place + i));
  };
  const int saved = end - begin + kLanes;
  copy(spare, saved, m, end);  // whole vectors are written, past the end too
  int near = begin, far = 0;
  for (int i = begin; i < end; i += kLanes) {
    const Vectors p = m.points.eight(i);
    const Floats w = load(m.weight + i);
    const Ints place = load(m.place + i);
    const unsigned live = bits(first(end - i)),
                   beyond = bits((p - through).dot(axis) > splat(0.f)) & live;
    const unsigned before = live & ~beyond;
    m.points.set(near, p, before);
    pack(m.weight + near, w, before);
    pack(m.place + near, place, before);
    spare.points.set(far, p, beyond);
    pack(spare.weight + far, w, beyond);
    pack(spare.place + far, place, beyond);
    near += count(before);
    far += count(beyond);
  }
  for (int i = 0; i < far; i += kLanes) {
    copy(m, near + i, spare, i);
  }
  copy(m, end, spare, saved);
  return near;
}

// Cuts across the main axis, then moves the cut by one step of 2-means.
int bisect(Weighted m, const Groups::Group& group, Weighted spare) {
  const int begin = group.begin, end = group.end;
  if (end - begin == 2) {
    return begin + 1;
  }
  const Float4 centre = vector_of(group.centre), axis = vector_of(group.axis);
  Floats x{}, y{}, z{}, beyond{}, all{};
  for (int i = begin; i < end; i += kLanes) {
    const Vectors d = m.points.eight(i) - centre;
    const Floats live = keep(first(end - i), load(m.weight + i)),
                 w = keep(d.dot(axis) > splat(0.f), live);
    x = x + w * d.x;
    y = y + w * d.y;
    z = z + w * d.z;
    beyond = beyond + w;
    all = all + live;
  }
  const Float4 pull = sums(x, y, z, beyond);
  const float before = sum(all) - pull[3];
  int middle = begin;
  if (pull[3] > 0 && before > 0) {
    const Float4 through = centre + pull * (0.5f / pull[3] - 0.5f / before);
    middle = partition(m, begin, end, through, pull / pull[3], spare);
  }
  // Distinct positions can coincide in float32; they are still in Morton order.
  return middle == begin || middle == end ? (begin + end) / 2 : middle;
}

// The part of the gain that comes from members far from the group's central point.
float gain_from_gaps(Coordinates points, int begin, int end, Float4 centre, const Gain& rule) {
  const Float4 central = points.at(Nearest(points, begin, end, centre).best());
  Floats past{}, farthest{};
  for (int i = begin; i < end; i += kLanes) {
    const Floats d = keep(first(end - i), sqrt((points.eight(i) - central).norm2()));
    past = past + max(d - splat(rule.tail_start), splat(0.f));
    farthest = max(farthest, d);
  }
  const float widest = greatest(farthest);
  return widest > rule.gap ? kFirst * widest / rule.gap : rule.tail * sum(past);
}

}  // namespace

void Groups::add_group(Cluster& cluster, int begin, int end) const {
  const Weighted m = cluster.members;
  const Float4 reference = m.points.at((begin + end) / 2);
  Floats total{}, x{}, y{}, z{}, xx{}, yy{}, zz{}, xy{}, yz{}, zx{};
  for (int i = begin; i < end; i += kLanes) {
    const Vectors d = m.points.eight(i) - reference;
    const Floats w = keep(first(end - i), load(m.weight + i)), wx = w * d.x, wy = w * d.y,
                 wz = w * d.z;
    total = total + w;
    x = x + wx;
    y = y + wy;
    z = z + wz;
    xx = xx + wx * d.x;
    yy = yy + wy * d.y;
    zz = zz + wz * d.z;
    xy = xy + wx * d.y;
    yz = yz + wy * d.z;
    zx = zx + wz * d.x;
  }
  const Float4 moment = sums(x, y, z, total);
  const float weight = moment[3], n = float(end - begin);
  const Float4 mean = moment / weight, centre = reference + mean;
  Float4 diagonal = sums(xx, yy, zz, total) - moment * mean;
  Float4 off = sums(xy, yz, zx, total) - moment * Float4{mean[1], mean[2], mean[0], mean[3]};
  const float scatter = diagonal[0] + diagonal[1] + diagonal[2];

  Float4 axis{};
  float gain = 0;
  if (scatter > 1e-30f) {
    diagonal /= scatter;
    off /= scatter;
    const Float4 rows[3] = {{diagonal[0], off[0], off[2], 0},
                            {off[0], diagonal[1], off[1], 0},
                            {off[2], off[1], diagonal[2], 0}};
    const auto times = [&](Float4 v) { return rows[0] * v[0] + rows[1] * v[1] + rows[2] * v[2]; };
    const int wider = diagonal[1] > diagonal[0];
    const Float4 rough = times(rows[diagonal[2] > diagonal[wider] ? 2 : wider]);
    axis = times(rough);
    // Halving n evenly spaced points removes this share of their variance.
    const float removed = min(0.75f * n * n / (n * n - 1) * dot(rough, axis) / norm2(rough), 1.f);
    axis *= 126 / std::sqrt(norm2(axis));
    const float radius = std::sqrt(scatter / weight);
    if (radius > 1.5f * gain_.gap) {  // sure to be split, even if the budget cannot close every gap
      gain = kFirst * radius / gain_.gap;
    } else if (gain_.squared) {
      gain = scatter * removed;
    } else {
      const Float4 cofactors{diagonal[1] * diagonal[2] - off[1] * off[1],
                             off[1] * off[2] - off[0] * diagonal[2],
                             off[0] * off[1] - diagonal[1] * off[2], 0};
      const float minors = cofactors[0] + diagonal[0] * (diagonal[1] + diagonal[2]) -
                           off[0] * off[0] - off[2] * off[2];
      const float flatness =
          max(dot(rows[0], cofactors), 0.f) / max(minors, 1e-3f);  // about the least eigenvalue
      gain = radius *
             (weight * (1 - std::sqrt(1 - removed)) + gain_.thickness * n * std::sqrt(flatness));
      gain += gain_from_gaps(m.points, begin, end, centre, gain_);
    }
  }
  if (end - begin > 1) {
    gain = gain > 0 ? gain : 0;
    cluster.queue.push_back(uint64_t(load_as<uint32_t>(&gain)) << 32 |
                            ~uint32_t(cluster.groups.size()));
    std::push_heap(cluster.queue.begin(), cluster.queue.end());
  }
  const auto small = [](float v) { return int8_t(std::abs(v) < 127 ? v : 0); };
  cluster.groups.push_back({{centre[0], centre[1], centre[2]},
                            {small(axis[0]), small(axis[1]), small(axis[2])},
                            begin,
                            end,
                            0});
}

Groups::Groups(const Cloud& cloud, const float* weights, const int32_t* labels, int count,
               Gain gain, int threads)
    : clusters(count),
      cloud_size(cloud.size),
      largest_first_(count),
      gain_(gain),
      threads_(threads_for(2L * cloud.size, threads)) {
  const Members members(labels, cloud.size, count);
  members_.reserve(cloud.size + size_t(count) * kLanes);
  for (size_t c = 0, start = 0; c < clusters.size(); start += members.sizes[c++] + kLanes) {
    clusters[c].members = members_.view().from(start);
    clusters[c].size = members.sizes[c];
  }
  std::iota(largest_first_.begin(), largest_first_.end(), 0);
  std::sort(largest_first_.begin(), largest_first_.end(),
            [&](int a, int b) { return clusters[a].size > clusters[b].size; });
  for_tasks(count, threads_, [&](int task) {
    Cluster& cluster = clusters[largest_first_[task]];
    members.copy(largest_first_[task], cloud, weights, cluster.members.points,
                 cluster.members.weight, cluster.members.place);
    if (cluster.size) {
      add_group(cluster, 0, cluster.size);
    }
  });
}

int Groups::split(float threshold, const int32_t* limits) {
  for_tasks_with<WeightedPoints>(
      int(clusters.size()), threads_, [&](int task, WeightedPoints& spare) {
        Cluster cluster = std::move(
            clusters[largest_first_[task]]);  // neighbours in the vector share cache lines
        while (!cluster.queue.empty() && cluster.count() < limits[largest_first_[task]]) {
          const uint32_t gain_bits = uint32_t(cluster.queue.front() >> 32),
                         g = ~uint32_t(cluster.queue.front());
          const float gain = load_as<float>(&gain_bits);
          if (gain < threshold) {
            break;
          }
          std::pop_heap(cluster.queue.begin(), cluster.queue.end());
          cluster.queue.pop_back();
          cluster.gains.push_back(cluster.gains.empty() ? gain : min(gain, cluster.gains.back()));
          cluster.groups[g].children = int(cluster.groups.size());
          const Group group = cluster.groups[g];
          spare.reserve(group.end - group.begin + kLanes);
          const int middle = bisect(cluster.members, group, spare.view());
          add_group(cluster, group.begin, middle);
          add_group(cluster, middle, group.end);
        }
        clusters[largest_first_[task]] = std::move(cluster);
      });
  int total = 0;
  for (const Cluster& cluster : clusters) {
    total += cluster.count();
  }
  return total;
}

}  // namespace pcsimp
