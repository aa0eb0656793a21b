#include <numeric>

#include "simplify/features.hpp"
#include "common/parallel.hpp"

namespace pcsimp {
namespace {

constexpr int kBatch = 32;

// Covariances, side by side so that the compiler vectorises across them.
struct Covariances {
  double xx[kBatch], yy[kBatch], zz[kBatch], xy[kBatch], yz[kBatch], zx[kBatch];
  float value[kBatch], nx[kBatch], ny[kBatch], nz[kBatch];

  void set(int i, Float4 diagonal, Float4 off) {
    xx[i] = diagonal[0];
    yy[i] = diagonal[1];
    zz[i] = diagonal[2];
    xy[i] = off[0];
    yz[i] = off[1];
    zx[i] = off[2];
  }

  void scale_to_trace_one() {
    for (int i = 0; i < kBatch; ++i) {
      const double scale = 1 / max(xx[i] + yy[i] + zz[i], 1e-30);
      xx[i] *= scale;
      yy[i] *= scale;
      zz[i] *= scale;
      xy[i] *= scale;
      yz[i] *= scale;
      zx[i] *= scale;
    }
  }

  void get(int count, float* curvature, float* normals) const {
    for (int i = 0; i < count; ++i) {
      curvature[i] = value[i];
      normals[3 * i] = nx[i];
      normals[3 * i + 1] = ny[i];
      normals[3 * i + 2] = nz[i];
    }
  }

  void solve(bool planar) {
    double minors[kBatch], det[kBatch], root[kBatch];
    for (int i = 0; i < kBatch; ++i) {
      const double a = yy[i] * zz[i] - yz[i] * yz[i];
      minors[i] = a + xx[i] * yy[i] - xy[i] * xy[i] + xx[i] * zz[i] - zx[i] * zx[i];
      det[i] = xx[i] * a - xy[i] * (xy[i] * zz[i] - yz[i] * zx[i]) +
               zx[i] * (xy[i] * yz[i] - yy[i] * zx[i]);
      root[i] = planar ? 0.5 - std::sqrt(max(0.25 - minors[i], 0.)) : 0;
    }
    // Newton's method climbs from zero to the smallest root of the characteristic polynomial.
    for (int step = 0; step < (planar ? 0 : 8); ++step) {
      for (int i = 0; i < kBatch; ++i) {
        const double t = root[i];
        root[i] =
            t - (((t - 1) * t + minors[i]) * t - det[i]) / max((3 * t - 2) * t + minors[i], 1e-7);
      }
    }
    for (int i = 0; i < kBatch; ++i) {
      // Every column of the adjugate of (covariance - root) lies along the eigenvector.
      const double t = min(max(root[i], 0.), 0.5), a = xx[i] - t, b = yy[i] - t, c = zz[i] - t;
      const double cxx = b * c - yz[i] * yz[i], cyy = a * c - zx[i] * zx[i],
                   czz = a * b - xy[i] * xy[i];
      const double cxy = yz[i] * zx[i] - xy[i] * c, cyz = xy[i] * zx[i] - a * yz[i],
                   czx = xy[i] * yz[i] - b * zx[i];
      const bool use_y = std::abs(cyy) > std::abs(cxx),
                 use_z = std::abs(czz) > max(std::abs(cxx), std::abs(cyy));
      const double x = use_z ? czx : use_y ? cxy : cxx, y = use_z ? cyz : use_y ? cyy : cxy;
      const double z = use_z   ? czz
                       : use_y ? cyz
                               : czx,
                   scale = 1 / std::sqrt(x * x + y * y + z * z + 1e-40);
      value[i] = float(t);
      nx[i] = float(x * scale);
      ny[i] = float(y * scale);
      nz[i] = float(z * scale);
    }
  }
};

// How many standard deviations a value lies above the mean of k others.
template <class Other>
float z_score(float value, int k, Other other) {
  float total = 0;
  float squares = 0;
  for (int j = 0; j < k; ++j) {
    const float difference = value - other(j);
    total += difference;
    squares += difference * difference;
  }
  const float scaled_variance = float(k) * squares - total * total;
  return scaled_variance > 0 ? total / std::sqrt(scaled_variance) : 0;
}

}  // namespace

void fit_shapes(const Cloud& cloud, int stride, int k, const int32_t* neighbours, bool planar,
                float* curvature, float* normals, float* off_centre, int threads) {
  const Coordinates points = cloud.points.view();
  const int probes = probe_count(cloud.size, stride);
  for_blocks(probes, 32 * kBatch, threads_for(cloud.size, threads), [&](int begin, int end) {
    for (Covariances batch{}; begin < end; begin += kBatch) {
      const int n = min(kBatch, end - begin);
      for (int i = 0; i < n; ++i) {
        const int32_t* const near = neighbours + size_t(begin + i) * k;
        const Float4 probe = points.at((begin + i) * stride + stride / 2);
        Float4 total{}, squares{}, products{};
        const ptrdiff_t found = near[0] < 0 ? 0 : k;
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < found; ++j) {
          const Float4 d = points.at(near[j]) - probe;
          total += d;
          squares += d * d;
          products += d * Float4{d[1], d[2], d[0], d[3]};
        }
        const Float4 mean = total / float(k);
        const Float4 diagonal = squares - total * mean,
                     off = products - total * Float4{mean[1], mean[2], mean[0], 0};
        batch.set(i, diagonal, off);
        off_centre[begin + i] =
            dot(total, mean) / max(squares[0] + squares[1] + squares[2], 1e-30f);
      }
      batch.scale_to_trace_one();
      batch.solve(planar);
      batch.get(n, curvature + begin, normals + 3 * size_t(begin));
    }
  });
}

void nearest_probes(const Cloud& cloud, int stride, int32_t* probe_of) {
  if (stride == 1) {
    return std::iota(probe_of, probe_of + cloud.size, 0);
  }
  const Coordinates points = cloud.points.view();
  const int last = probe_count(cloud.size, stride) - 1;
  // Eight points lie between this many probes at most.
  const int around = blocks(kLanes - 1, stride) + 2;
  for (int i = 0; i < cloud.size; i += kLanes) {
    const int before = (i + stride - stride / 2) / stride - 1;
    const Vectors eight = points.eight(i);
    Floats best = splat(kInfinity);
    Ints nearest{};
    for (int step = 0; step < around; ++step) {
      const int probe = std::clamp(before + step, 0, last);
      const Floats distance = (eight - points.at(probe * stride + stride / 2)).norm2();
      nearest = select(distance < best, splat(probe), nearest);
      best = min(distance, best);
    }
    if (i + kLanes <= cloud.size) {
      store(probe_of + i, nearest);
    } else {
      std::memcpy(probe_of + i, &nearest, (cloud.size - i) * sizeof(int32_t));
    }
  }
}

void score_curvature(int probes, int k, const int32_t* neighbours, const int32_t* probe_of,
                     const float* curvature, float high, float threshold, bool* is_feature) {
  for (int i = 0; i < probes; ++i) {
    const int32_t* const near = neighbours + size_t(i) * k;
    const auto other = [&](int j) { return curvature[probe_of[near[j]]]; };
    is_feature[i] =
        curvature[i] >= high && near[0] >= 0 && z_score(curvature[i], k, other) > threshold;
  }
}

}  // namespace pcsimp
