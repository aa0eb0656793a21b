#include "codec/point_coder.hpp"

#include <cstdlib>
#include <numeric>

namespace pcsimp {
namespace {

constexpr int kPositionRate = 22;
constexpr int kValueRate = 20;
// The neighbours tell little more of a point that has been alone for so many passes.
constexpr int kMostPassesAlone = 6;

// Where a neighbour lies along the axis that is being halved falls in one of these classes: none,
// four below, level, and four above.
constexpr int kOffsets = 10;
constexpr int kFarthest = 12;
constexpr int8_t kOffsetClass[2 * kFarthest + 1] = {1, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5,
                                                    6, 7, 7, 8, 8, 8, 8, 8, 8, 8, 8, 9};
// How far the neighbour along the axis is: none, half a box, one, one and a half, or farther.
constexpr int kGaps = 5;
constexpr int kHistories = 8;
constexpr int kLevels = 8;
constexpr int kSpreads = 6;
constexpr int kOtherAxes[3][2] = {{1, 2}, {2, 0}, {0, 1}};

// The model's tables. Each has a part for each axis and each kind of decision.
enum Decision { kIsBoth, kIsUpper, kIsUpperOfSingle, kIsSingle, kDecisions };
constexpr int kFirstPair = 0;
constexpr int kSecondPair = kFirstPair + kOffsets * kOffsets;
constexpr int kAlong = kSecondPair + kOffsets * kOffsets;
constexpr int kTrend = kAlong + kGaps * kGaps * kHistories;
constexpr int kPast = kTrend + (2 * kFarthest + 1) * kSpreads;
constexpr int kPart = kPast + kLevels * kHistories * kSpreads;
constexpr int kRepeats = 3 * kDecisions * kPart;
constexpr int kPositionWeights = kRepeats + kNumberWeights;

// A number is coded in contexts of bit widths up to this.
constexpr int kWidths = 24;

int width_class(uint64_t value) { return std::min(bit_width(value), kWidths - 1); }

}  // namespace

LatticeTree::LatticeTree(const Cell* points, int count, Cell bits) : count_(count), bits_(bits) {
  nodes_.reserve(count);
  nodes_.push_back({{{kNone, kNone}, {kNone, kNone}, {kNone, kNone}}, 0, count == 1, 0, 0});
  open_ = {0};
  for (int axis = 0; axis < 3; ++axis) {
    centres_[axis] = {0, 1 << bits[axis]};
  }
  if (points) {
    members_.push_back({0, count});
    firsts_.push_back(points[0]);
    given_.resize(count);
    for (int row = 0; row < count; ++row) {
      given_[row] = {points[row], row};
    }
  }
}

template <class Coder>
void LatticeTree::code_positions(Coder& coder) {
  Model model(std::vector<int32_t>(kPositionWeights), kPositionRate);
  Adaptive<Coder> stream{coder, model};
  for (int bit = kMostAxisBits - 1; bit >= 0; --bit) {
    for (int axis = 0; axis < 3; ++axis) {
      if (bit >= bits_[axis]) {
        continue;
      }
      const int known = int(nodes_.size());
      size_t still_open = 0;
      for (const int32_t number : open_) {
        if (coder.version != Version::kFirst && nodes_[number].passes_alone == kMostPassesAlone) {
          settle(stream, number, axis, bit);
        } else {
          halve(stream, number, axis, bit);
          open_[still_open++] = number;
        }
      }
      open_.resize(still_open + nodes_.size() - known);
      std::iota(open_.begin() + still_open, open_.end(), known);
      renew_neighbours(known, axis);
    }
  }
  code_repeats(stream);
}

// The neighbours to the sides say where a surface passes, and those along the axis if it goes on.
// Which neighbours exist cannot be foreseen, so masks take the place of branches.
inline LatticeTree::Clues LatticeTree::clues(int number, int axis, int bit) const {
  const Node& node = nodes_[number];
  const int32_t* const centres = centres_[axis].data() + 1;
  const int32_t own = centres[number];
  int pairs[2] = {0, 0};
  int trend = 0;
  int spread = 0;
  for (int side = 0; side < 2; ++side) {
    for (const int32_t neighbour : node.neighbours[kOtherAxes[axis][side]]) {
      const int exists = ~(neighbour >> 31);
      const int offset = std::clamp((centres[neighbour] - own) >> bit, -kFarthest, kFarthest);
      pairs[side] = pairs[side] * kOffsets + (kOffsetClass[kFarthest + offset] & exists);
      trend += offset & exists;
      spread += std::abs(offset) & exists;
    }
  }
  int gaps = 0;
  for (const int32_t neighbour : node.neighbours[axis]) {
    const int exists = ~(neighbour >> 31);
    const int apart = std::abs(centres[neighbour] - own) >> bit;
    gaps = gaps * kGaps + (std::clamp(apart - 2, 1, kGaps - 1) & exists);
  }
  spread = 31 - __builtin_clz(unsigned(spread + 1));
  const int history = node.history % kHistories;
  return {kFirstPair + pairs[0], kSecondPair + pairs[1], kAlong + gaps * kHistories + history,
          kTrend + (kFarthest + std::clamp(trend, -kFarthest, kFarthest)) * kSpreads + spread,
          kPast + (std::min(bit, kLevels - 1) * kHistories + history) * kSpreads + spread};
}

template <class Stream>
inline void LatticeTree::halve(Stream& stream, int number, int axis, int bit) {
  const int32_t half = 1 << bit;
  const Clues found = clues(number, axis, bit);
  const auto contexts = [&](Decision decision) {
    Clues places = found;
    for (int& place : places) {
      place += (kDecisions * axis + decision) * kPart;
    }
    return places;
  };
  const auto move = [&](bool is_upper) { centres_[axis][number + 1] += (2 * is_upper - 1) * half; };

  Node& node = nodes_[number];
  if (node.is_single) {
    const bool is_upper = !Stream::kReads && (firsts_[number][axis] & half);
    const Clues all = contexts(kIsUpperOfSingle);
    move(stream.decide(is_upper, Contexts<4>{all[0], all[1], all[2], all[3]}));
    node.history = uint8_t(2 * node.history);
    ++node.passes_alone;
    return;
  }
  const int32_t lower = Stream::kReads ? 0 : partition(number, axis, half);
  const int32_t upper = Stream::kReads ? 0 : members_[number].end - members_[number].begin - lower;
  const bool is_both = stream.decide(lower && upper, contexts(kIsBoth));
  const int history = node.history % kHistories;
  node.history = uint8_t(2 * node.history + is_both);
  if (!is_both) {
    return move(stream.decide(upper > 0, contexts(kIsUpper)));
  }
  require_intact(int(nodes_.size()) < count_);
  split(number, axis, half, lower);
  Clues of_single = contexts(kIsSingle);
  node.is_single = stream.decide(lower == 1, of_single);
  // The history's last bit tells the second half whether the first is single.
  of_single[4] += ((history & ~1) + node.is_single - history) * kSpreads;
  nodes_.back().is_single = stream.decide(upper == 1, of_single);
}

// Codes all that is left of a single node's position, from the pass along this axis on.
template <class Stream>
inline void LatticeTree::settle(Stream& stream, int number, int axis, int bit) {
  for (int along = 0; along < 3; ++along) {
    const int left = std::min(bit + (along >= axis), bits_[along]);
    const uint64_t rest = stream.toss(Stream::kReads ? 0 : uint64_t(firsts_[number][along]), left);
    centres_[along][number + 1] += 2 * int32_t(rest) + 1 - (1 << left);
  }
}

// Moves the members of the lower half to the front, and returns how many they are.
int32_t LatticeTree::partition(int number, int axis, int32_t half) {
  Given* const begin = given_.data() + members_[number].begin;
  Given* const end = given_.data() + members_[number].end;
  int32_t lower = 0;
  for (Given* member = begin; member != end; ++member) {
    const bool is_lower = !(member->position[axis] & half);
    std::swap(*member, begin[lower]);
    lower += is_lower;
  }
  return lower;
}

void LatticeTree::split(int number, int axis, int32_t half, int32_t first_upper) {
  nodes_.push_back(nodes_[number]);
  nodes_.back().neighbours[axis][0] = number;
  nodes_.back().elder = number;
  nodes_[number].neighbours[axis][1] = int32_t(nodes_.size()) - 1;
  for (std::vector<int32_t>& centres : centres_) {
    centres.push_back(centres[number + 1]);
  }
  centres_[axis][number + 1] -= half;
  centres_[axis].back() += half;
  if (!members_.empty()) {
    const Members all = members_[number];
    members_[number].end = all.begin + first_upper;
    members_.push_back({all.begin + first_upper, all.end});
    firsts_[number] = given_[all.begin].position;
    firsts_.push_back(given_[all.begin + first_upper].position);
  }
}

// A neighbour that has been split in this pass is replaced by its nearer half.
void LatticeTree::renew_neighbours(int first_new, int axis) {
  const int size = int(nodes_.size());
  constexpr int kFewestWorthAPass = 64;
  if (int64_t(size - first_new) * kFewestWorthAPass < int64_t(open_.size())) {
    return;
  }
  halves_.resize(size + 1);
  for (int number = first_new; number < size; ++number) {
    const int32_t elder = nodes_[number].elder;
    halves_[elder + 1] = {(centre(elder, axis) + centre(number, axis)) / 2, number - elder};
  }
  for (const int32_t number : open_) {
    const int32_t own = centre(number, axis);
    for (auto& pair : nodes_[number].neighbours) {
      for (int32_t& neighbour : pair) {
        const Half half = halves_[neighbour + 1];
        const bool moves = (own > half.boundary) & (neighbour + half.step != number);
        neighbour += half.step & -int32_t(moves);
      }
    }
  }
  for (int number = first_new; number < size; ++number) {
    halves_[nodes_[number].elder + 1] = {};
  }
}

template <class Stream>
void LatticeTree::code_repeats(Stream& stream) {
  for (int number = 0; number < int(nodes_.size()); ++number) {
    if (!nodes_[number].is_single) {
      const int32_t given = Stream::kReads ? 2 : members_[number].end - members_[number].begin;
      const uint64_t more = code_number(stream, uint64_t(given - 2), Contexts<1>{kRepeats});
      require_intact(more < count_ - nodes_.size() - repeats_.size());
      repeats_.insert(repeats_.end(), more + 1, number);
    }
  }
  require_intact(int(nodes_.size() + repeats_.size()) == count_);
}

template <class Coder>
void LatticeTree::code_values(Coder& coder, int64_t* values) const {
  constexpr int kBySpread = 0;
  constexpr int kByMisses = kBySpread + kWidths * kNumberWeights;
  constexpr int kByValue = kByMisses + kWidths * kNumberWeights;
  constexpr int kByDistance = kByValue + kWidths * kNumberWeights;
  constexpr int kSigns = kByDistance + kWidths * kNumberWeights;
  Model model(std::vector<int32_t>(kSigns + 6 * kWidths), kValueRate);
  Adaptive<Coder> stream{coder, model};
  // The differences that go into a prediction are capped, so that their sums cannot overflow.
  constexpr int64_t kLargest = int64_t(1) << 40;
  constexpr int32_t kFullWeight = 1 << 16;
  std::vector<uint8_t> misses(count_);

  for (int number = 0; number < count_; ++number) {
    // The prediction is a mean of the elder's value and the known neighbours', nearest first.
    const bool is_repeat = number >= int(nodes_.size());
    const int32_t own = is_repeat ? repeats_[number - nodes_.size()] : number;
    const Node& node = nodes_[own];
    const int32_t elder = is_repeat ? own : node.elder;
    const int64_t base = number ? values[elder] : 0;
    int64_t sum = 0;
    int64_t total = 0;
    int64_t missed = 0;
    int64_t lowest = 0;
    int64_t highest = 0;
    int32_t nearest = INT32_MAX;
    const auto consult = [&](int32_t other) {
      if (other == kNone || other >= number) {
        return;
      }
      int32_t distance = 1;
      for (int axis = 0; axis < 3; ++axis) {
        distance += std::abs(centre(other, axis) - centre(own, axis)) / 2;
      }
      const int64_t weight = kFullWeight / distance + 1;
      const int64_t difference = std::clamp(minus(values[other], base), -kLargest, kLargest);
      sum += weight * difference;
      total += weight;
      missed += weight * misses[other];
      lowest = std::min(lowest, difference);
      highest = std::max(highest, difference);
      nearest = std::min(nearest, distance);
    };
    consult(elder);
    for (const auto& pair : node.neighbours) {
      consult(pair[0]);
      consult(pair[1]);
    }
    total = std::max<int64_t>(total, 1);
    const int64_t mean = (2 * sum + (sum < 0 ? -total : total)) / (2 * total);
    const int64_t predicted = minus(base, -mean);

    const int64_t residual = minus(values[number], predicted);
    const int usual_miss = int(std::min<int64_t>(2 * missed / total, kWidths - 1));
    const Contexts<4> contexts{kBySpread + width_class(uint64_t(highest - lowest)) * kNumberWeights,
                               kByMisses + usual_miss * kNumberWeights,
                               kByValue + width_class(size_of(predicted)) * kNumberWeights,
                               kByDistance + width_class(uint64_t(nearest)) * kNumberWeights};
    const uint64_t size = code_number(stream, size_of(residual), contexts,
                                      Guess::of((usual_miss + 1) / 2, coder.version));
    const int lean = (mean > 0) + (mean >= 0) + 3 * (size >= size_of(predicted));
    const Contexts<1> of_sign{kSigns + lean * kWidths + width_class(size)};
    const bool is_negative = size && stream.decide(residual < 0, of_sign);
    values[number] = minus(predicted, int64_t(is_negative ? size : -size));
    misses[number] = uint8_t(bit_width(size));
  }
}

std::vector<int32_t> LatticeTree::rows() const {
  std::vector<int32_t> rows;
  rows.reserve(count_);
  for (const Members& members : members_) {
    rows.push_back(given_[members.begin].row);
  }
  for (const Members& members : members_) {
    for (int32_t repeat = members.begin + 1; repeat < members.end; ++repeat) {
      rows.push_back(given_[repeat].row);
    }
  }
  return rows;
}

std::vector<Cell> LatticeTree::positions() const {
  std::vector<Cell> positions;
  positions.reserve(count_);
  for (int number = 0; number < int(nodes_.size()); ++number) {
    positions.push_back({centre(number, 0) / 2, centre(number, 1) / 2, centre(number, 2) / 2});
  }
  for (const int32_t number : repeats_) {
    positions.push_back(positions[number]);
  }
  return positions;
}

template void LatticeTree::code_positions(Encoder&);
template void LatticeTree::code_positions(Decoder&);
template void LatticeTree::code_positions(Silent&);
template void LatticeTree::code_values(Encoder&, int64_t*) const;
template void LatticeTree::code_values(Decoder&, int64_t*) const;

}  // namespace pcsimp
