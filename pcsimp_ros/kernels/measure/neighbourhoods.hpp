// The exact nearest neighbours of eight points at once.
#pragma once
#include <algorithm>
#include <tuple>

#include "measure/searches.hpp"

namespace pcsimp {

// Each lane keeps a sorted list of keys. A key is a squared distance as a float32, whose bits order
// as it does, with the candidate's number in place of the lowest bits. The list has one key more
// than is wanted. If that one is as near as the last wanted one, float64 decides.
class Neighbourhoods {
 public:
  void find(const Packet& packet, const PointTree& tree) {
    packet_ = &packet;
    sites_ = tree.sites();
    wanted_ = min(kNeighbourhood, tree.size());
    candidates_.clear();
    std::fill_n(keys_, kNeighbourhood + 1, splat(kNoKey));
    tree.search(packet, *this);
  }

  // How many neighbours each lane has.
  int size() const { return wanted_; }

  // Calls take(rank, site) for each of one lane's neighbours.
  template <class Take>
  void for_each(int lane, Take take) {
    const bool is_clear = (keys_[wanted_ - 1][lane] | kNumberMask) < keys_[wanted_][lane];
    if (is_clear && candidates_.size() <= kNumberMask + 1) {
      for (int rank = 0; rank < wanted_; ++rank) {
        take(rank, *candidates_[keys_[rank][lane] & kNumberMask]);
      }
      return;
    }
    rank_by_float64(lane);
    for (int rank = 0; rank < wanted_; ++rank) {
      take(rank, *std::get<const Site*>(ranked_[rank]));
    }
  }

  Floats reach() const {
    const Ints key = keys_[kNeighbourhood - 1] | splat(kNumberMask);
    return load_as<Floats>(&key);
  }

  void visit(int begin, int end) {
    for (int place = begin; place < end; ++place) {
      const Site& site = sites_[place];
      const Floats distances =
          rounded([&](int lane) { return packet_->squared_distance(lane, site); });
      if (bits(distances <= reach())) {
        const int32_t number = int32_t(candidates_.size()) & kNumberMask;
        insert((load_as<Ints>(&distances) & splat(~kNumberMask)) | splat(number));
        candidates_.push_back(&site);
      }
    }
  }

 private:
  static constexpr int32_t kNumberMask = (1 << 9) - 1;
  // These are the bits of the largest float32.
  static constexpr int32_t kNoKey = 0x7f7fffff;

  void insert(Ints key) {
    for (int rank = kNeighbourhood; rank > 0; --rank) {
      keys_[rank] = min(keys_[rank], max(keys_[rank - 1], key));
    }
    keys_[0] = min(keys_[0], key);
  }

  // Of two points that are equally near, that with the lower x, y and then z comes first.
  void rank_by_float64(int lane) {
    const float farthest = reach()[lane];
    ranked_.clear();
    for (const Site* const candidate : candidates_) {
      const Site& site = *candidate;
      const double distance = packet_->squared_distance(lane, site);
      if (float(distance) <= farthest) {
        ranked_.emplace_back(distance, site.xyz[0], site.xyz[1], site.xyz[2], candidate);
      }
    }
    std::partial_sort(ranked_.begin(), ranked_.begin() + wanted_, ranked_.end());
  }

  Ints keys_[kNeighbourhood + 1];
  const Packet* packet_;
  const Site* sites_;
  int wanted_;
  std::vector<const Site*> candidates_;  // The sites that any lane has taken.
  std::vector<std::tuple<double, double, double, double, const Site*>> ranked_;
};

}  // namespace pcsimp
