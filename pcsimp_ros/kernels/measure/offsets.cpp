// The nearest of some other points to each point.
#include "common/parallel.hpp"
#include "measure/searches.hpp"

namespace pcsimp {
namespace {

constexpr int kPointsATask = 128 * kLanes;

class Nearest {
 public:
  Nearest(const Packet& packet, const PointTree& tree) : packet_(packet), sites_(tree.sites()) {
    std::fill_n(distances_, kLanes, double(kInfinity));
    tree.search(packet, *this);
  }

  const Site& of(int lane) const { return sites_[places_[lane]]; }
  Floats reach() const { return reach_; }

  void visit(int begin, int end) {
    for (int64_t place = begin; place < end; ++place) {
      const Site site = sites_[place];
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        const double distance = packet_.squared_distance(lane, site);
        // Arithmetic selects the place, since the compiler would branch around a store.
        places_[lane] += (place - places_[lane]) & -int64_t(distance < distances_[lane]);
        distances_[lane] = min(distances_[lane], distance);
      }
    }
    reach_ = rounded([&](int lane) { return distances_[lane]; });
  }

 private:
  const Packet packet_;
  const Site* const sites_;
  double distances_[kLanes];  // These are squared.
  int64_t places_[kLanes] = {};
  Floats reach_ = splat(kInfinity);
};

}  // namespace

void find_offsets(const PointTree& points, const PointTree& others, double* offsets, int threads) {
  const size_t size = points.size();
  for_blocks(points.size(), kPointsATask, threads_for(size, threads), [&](int begin, int end) {
    for (int first = begin; first < end; first += kLanes) {
      const Packet packet(points.sites() + first, end - first);
      const Nearest nearest(packet, others);
      for (int lane = 0; lane < min(kLanes, end - first); ++lane) {
        for (int axis = 0; axis < 3; ++axis) {
          offsets[axis * size + first + lane] = packet.xyz[axis][lane] - nearest.of(lane).xyz[axis];
        }
      }
    }
  });
}

}  // namespace pcsimp
