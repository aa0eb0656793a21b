// The principal axes of each point's neighbourhood, by Jacobi's method on many matrices at once.
#include "common/parallel.hpp"
#include "measure/neighbourhoods.hpp"

namespace pcsimp {
namespace {

constexpr int kBatch = 8 * kLanes;
// The method converges quadratically. After this many sweeps, only rounding errors are left.
constexpr int kSweeps = 4;
// Smaller entries count as zero, since subnormal numbers are slow. A matrix's trace is 1.
constexpr double kNegligible = 1e-30;
constexpr double kTiny = 1e-300;

// The vectors from eight points to their neighbours, by rank, axis and lane.
using Offsets = double[kNeighbourhood][3][kLanes];

// Symmetric 3 by 3 matrices, and the rotations that have been applied to them so far.
struct Scatters {
  double diagonal[3][kBatch];
  double off_diagonal[3][kBatch];  // Entry a is the one that is in neither row a nor column a.
  double axes[3][3][kBatch];

  // Makes eight matrices, from `first` on, the scatters of these offsets about their means.
  void set(int first, const Offsets& offsets, int neighbours) {
    const double share = 1.0 / neighbours;
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      double x = 0, y = 0, z = 0, xx = 0, yy = 0, zz = 0, yz = 0, zx = 0, xy = 0;
#pragma GCC unroll 15
      for (const auto& offset : offsets) {
        x += offset[0][lane];
        y += offset[1][lane];
        z += offset[2][lane];
        xx += offset[0][lane] * offset[0][lane];
        yy += offset[1][lane] * offset[1][lane];
        zz += offset[2][lane] * offset[2][lane];
        yz += offset[1][lane] * offset[2][lane];
        zx += offset[2][lane] * offset[0][lane];
        xy += offset[0][lane] * offset[1][lane];
      }
      xx -= x * x * share;
      yy -= y * y * share;
      zz -= z * z * share;
      const double scale = 1 / max(xx + yy + zz, kTiny);
      diagonal[0][first + lane] = xx * scale;
      diagonal[1][first + lane] = yy * scale;
      diagonal[2][first + lane] = zz * scale;
      off_diagonal[0][first + lane] = (yz - y * z * share) * scale;
      off_diagonal[1][first + lane] = (zx - z * x * share) * scale;
      off_diagonal[2][first + lane] = (xy - x * y * share) * scale;
    }
  }

  // Turns each matrix about the axis r, so that its entry between the other two becomes zero.
  template <int r>
  void rotate(int size) {
    constexpr int p = (r + 1) % 3;
    constexpr int q = (r + 2) % 3;
#pragma omp simd
    for (int i = 0; i < size; ++i) {
      const double entry = std::abs(off_diagonal[r][i]) < kNegligible ? 0 : off_diagonal[r][i];
      const double half = (diagonal[q][i] - diagonal[p][i]) / 2;
      const double root = std::sqrt(half * half + entry * entry) + kTiny;
      const double tangent = entry / (half + std::copysign(root, half));
      const double cosine = 1 / std::sqrt(1 + tangent * tangent);
      const double sine = tangent * cosine;
      const auto turn = [&](double& along_p, double& along_q) {
        const double before = along_p;
        along_p = cosine * before - sine * along_q;
        along_q = sine * before + cosine * along_q;
      };
      diagonal[p][i] -= tangent * entry;
      diagonal[q][i] += tangent * entry;
      off_diagonal[r][i] = 0;
      turn(off_diagonal[q][i], off_diagonal[p][i]);
      turn(axes[p][0][i], axes[q][0][i]);
      turn(axes[p][1][i], axes[q][1][i]);
      turn(axes[p][2][i], axes[q][2][i]);
    }
  }

  // Leaves the eigenvalues on the diagonal, and their vectors in `axes`.
  void diagonalise(int size) {
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) {
        std::fill_n(axes[a][b], size, a == b);
      }
    }
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      rotate<0>(size);
      rotate<1>(size);
      rotate<2>(size);
    }
  }

  // Returns how many of matrix i's eigenvalues come before eigenvalue a, in ascending order.
  int rank_of(int a, int i) const {
    int rank = 0;
    for (int b = 0; b < 3; ++b) {
      rank += b < a ? diagonal[b][i] <= diagonal[a][i] : diagonal[b][i] < diagonal[a][i];
    }
    return rank;
  }
};

}  // namespace

void find_minor_axes(const PointTree& points, double* shares, double* axes, int threads) {
  const size_t size = points.size();
  const int tasks = blocks(points.size(), kBatch);
  for_tasks_with<Neighbourhoods>(tasks, threads_for(size, threads), [&](int task, auto& found) {
    const int begin = task * kBatch;
    const int batch = min(kBatch, points.size() - begin);
    const Site* const sites = points.sites() + begin;
    Scatters scatters;
    Offsets offsets = {};
    for (int first = 0; first < batch; first += kLanes) {
      const Packet packet(sites + first, batch - first);
      found.find(packet, points);
      for (int lane = 0; lane < kLanes; ++lane) {
        found.for_each(lane, [&](int rank, const Site& neighbour) {
          for (int axis = 0; axis < 3; ++axis) {
            offsets[rank][axis][lane] = neighbour.xyz[axis] - packet.xyz[axis][lane];
          }
        });
      }
      scatters.set(first, offsets, found.size());
    }
    scatters.diagonalise(batch);
    for (int i = 0; i < batch; ++i) {
      int ascending[3];
      for (int a = 0; a < 3; ++a) {
        ascending[scatters.rank_of(a, i)] = a;
      }
      for (int rank = 0; rank < 2; ++rank) {
        shares[rank * size + begin + i] = scatters.diagonal[ascending[rank]][i];
        for (int axis = 0; axis < 3; ++axis) {
          axes[(3 * rank + axis) * size + begin + i] = scatters.axes[ascending[rank]][axis][i];
        }
      }
    }
  });
}

}  // namespace pcsimp
