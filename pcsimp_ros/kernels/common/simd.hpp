// Eight-lane vectors: one AVX2 register, or two SSE2 or NEON registers.
// Both forms do the same IEEE operations in the same order, so they give the same bits.
#pragma once
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace pcsimp {

constexpr int kLanes = 8;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
using Float4 = float __attribute__((vector_size(16)));
using Int4 = int32_t __attribute__((vector_size(16)));

template <class V, class T>
inline V load_as(const T* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
template <class V, class T>
inline void store(T* to, V v) {
  std::memcpy(to, &v, sizeof v);
}
template <class V>
inline V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
inline V max(V a, V b) {
  return a > b ? a : b;
}
inline float dot(Float4 a, Float4 b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline float norm2(Float4 a) { return dot(a, a); }

// For each set of chosen lanes: those lanes, and then the others.
inline constexpr auto kOrders = [] {
  std::array<std::array<uint8_t, kLanes>, 1 << kLanes> table{};
  for (unsigned chosen = 0; chosen < table.size(); ++chosen) {
    int place = 0;
    for (const unsigned wanted : {chosen, ~chosen}) {
      for (uint8_t lane = 0; lane < kLanes; ++lane) {
        if (wanted >> lane & 1) {
          table[chosen][place++] = lane;
        }
      }
    }
  }
  return table;
}();

#ifdef __AVX2__
using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));

inline Floats splat(float v) { return _mm256_set1_ps(v); }
inline Ints splat(int32_t v) { return Ints(_mm256_set1_epi32(v)); }
template <class V>
inline V select(Ints mask, V a, V b) {
  return mask ? a : b;
}
inline Floats keep(Ints mask, Floats v) { return Floats(mask & Ints(v)); }
inline Floats sqrt(Floats v) { return _mm256_sqrt_ps(v); }
inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
inline Ints load(const int16_t* from) {
  return Ints(_mm256_cvtepi16_epi32(load_as<__m128i>(from)));
}
inline Ints halved(Ints v) { return v >> 1; }
inline unsigned bits(Ints mask) { return unsigned(_mm256_movemask_ps(Floats(mask))); }
inline Float4 low(Floats v) { return _mm256_castps256_ps128(v); }
inline Float4 high(Floats v) { return _mm256_extractf128_ps(v, 1); }

// Puts the chosen lanes first and then the others, each in their own order.
struct Order {
  __m256i lanes;
  explicit Order(unsigned chosen)
      : lanes(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load_as<int64_t>(&kOrders[chosen])))) {}
  template <class V>
  V operator()(V v) const {
    return V(_mm256_permutevar8x32_ps(Floats(v), lanes));
  }
};
inline int count(unsigned chosen) { return __builtin_popcount(chosen); }

// Turns the eight rows of four numbers that row(lane) gives into four vectors.
template <class Row>
inline std::array<Floats, 4> transposed(Row row) {
  const auto both = [&](int lane) { return _mm256_set_m128(row(lane + 4), row(lane)); };
  const Floats a = both(0), b = both(1), c = both(2), d = both(3);
  const Floats ab_front = _mm256_unpacklo_ps(a, b), ab_back = _mm256_unpackhi_ps(a, b);
  const Floats cd_front = _mm256_unpacklo_ps(c, d), cd_back = _mm256_unpackhi_ps(c, d);
  return {_mm256_shuffle_ps(ab_front, cd_front, 0x44), _mm256_shuffle_ps(ab_front, cd_front, 0xee),
          _mm256_shuffle_ps(ab_back, cd_back, 0x44), _mm256_shuffle_ps(ab_back, cd_back, 0xee)};
}

#else
template <class V>
struct Pair {
  V lo, hi;
  auto operator[](int lane) const { return lane < 4 ? lo[lane] : hi[lane - 4]; }
};
using Floats = Pair<Float4>;
using Ints = Pair<Int4>;

#define PCSIMP_LANEWISE(op, Result)                 \
  template <class V>                                \
  inline Result operator op(Pair<V> a, Pair<V> b) { \
    return {a.lo op b.lo, a.hi op b.hi};            \
  }
PCSIMP_LANEWISE(+, Pair<V>)
PCSIMP_LANEWISE(-, Pair<V>)
PCSIMP_LANEWISE(*, Pair<V>)
PCSIMP_LANEWISE(/, Pair<V>)
PCSIMP_LANEWISE(&, Pair<V>)
PCSIMP_LANEWISE(|, Pair<V>)
PCSIMP_LANEWISE(<, Ints)
PCSIMP_LANEWISE(<=, Ints)
PCSIMP_LANEWISE(>, Ints)
#undef PCSIMP_LANEWISE

inline Floats splat(float v) { return {Float4{v, v, v, v}, Float4{v, v, v, v}}; }
inline Ints splat(int32_t v) { return {Int4{v, v, v, v}, Int4{v, v, v, v}}; }
template <class V>
inline V select(Ints mask, V a, V b) {
  return {mask.lo ? a.lo : b.lo, mask.hi ? a.hi : b.hi};
}
inline Floats keep(Ints mask, Floats v) {
  return {Float4(mask.lo & Int4(v.lo)), Float4(mask.hi & Int4(v.hi))};
}
inline Floats min(Floats a, Floats b) { return {min(a.lo, b.lo), min(a.hi, b.hi)}; }
inline Floats max(Floats a, Floats b) { return {max(a.lo, b.lo), max(a.hi, b.hi)}; }
inline Ints min(Ints a, Ints b) { return {min(a.lo, b.lo), min(a.hi, b.hi)}; }
inline Ints max(Ints a, Ints b) { return {max(a.lo, b.lo), max(a.hi, b.hi)}; }
inline Floats sqrt(Floats v) {
  for (int lane = 0; lane < 4; ++lane) {
    v.lo[lane] = std::sqrt(v.lo[lane]);
    v.hi[lane] = std::sqrt(v.hi[lane]);
  }
  return v;
}
inline Floats to_floats(Ints v) {
  return {__builtin_convertvector(v.lo, Float4), __builtin_convertvector(v.hi, Float4)};
}
inline Ints load(const int16_t* from) {
  return {Int4{from[0], from[1], from[2], from[3]}, Int4{from[4], from[5], from[6], from[7]}};
}
inline Ints halved(Ints v) { return {v.lo >> 1, v.hi >> 1}; }
inline unsigned bits(Ints mask) {
#ifdef __SSE2__
  return unsigned(_mm_movemask_ps(Float4(mask.lo)) | _mm_movemask_ps(Float4(mask.hi)) << 4);
#else
  const Int4 v = (mask.lo & Int4{1, 2, 4, 8}) | (mask.hi & Int4{16, 32, 64, 128});
  return unsigned(v[0] + v[1] + v[2] + v[3]);
#endif
}
inline Float4 low(Floats v) { return v.lo; }
inline Float4 high(Floats v) { return v.hi; }

#ifdef __aarch64__
struct Order {
  uint8x16_t bytes[2];
  explicit Order(unsigned chosen) {
    // Each lane's number becomes the numbers of its four bytes.
    const uint16x8_t lanes = vmovl_u8(vld1_u8(kOrders[chosen].data()));
    const uint32x4_t halves[2] = {vmovl_u16(vget_low_u16(lanes)), vmovl_high_u16(lanes)};
    for (int half = 0; half < 2; ++half) {
      bytes[half] = uint8x16_t(vmlaq_n_u32(vdupq_n_u32(0x03020100), halves[half], 0x04040404));
    }
  }
  template <class V>
  Pair<V> operator()(Pair<V> v) const {
    const uint8x16x2_t table{{uint8x16_t(v.lo), uint8x16_t(v.hi)}};
    return {V(vqtbl2q_u8(table, bytes[0])), V(vqtbl2q_u8(table, bytes[1]))};
  }
};
#else
struct Order {
  const uint8_t* lanes;
  explicit Order(unsigned chosen) : lanes(kOrders[chosen].data()) {}
  template <class V>
  Pair<V> operator()(Pair<V> v) const {
    const auto values = load_as<std::array<decltype(v[0]), kLanes> >(&v);
    return {V{values[lanes[0]], values[lanes[1]], values[lanes[2]], values[lanes[3]]},
            V{values[lanes[4]], values[lanes[5]], values[lanes[6]], values[lanes[7]]}};
  }
};
#endif
inline int count(unsigned chosen) {
  return int((chosen * 0x08040201u >> 3 & 0x11111111u) * 0x11111111u >> 28);
}

template <class Row>
inline std::array<Floats, 4> transposed(Row row) {
  const auto four = [&](int lane) {
    const Float4 a = row(lane), b = row(lane + 1), c = row(lane + 2), d = row(lane + 3);
    const Float4 p{a[0], b[0], a[1], b[1]}, q{a[2], b[2], a[3], b[3]};
    const Float4 r{c[0], d[0], c[1], d[1]}, s{c[2], d[2], c[3], d[3]};
    return std::array<Float4, 4>{Float4{p[0], p[1], r[0], r[1]}, Float4{p[2], p[3], r[2], r[3]},
                                 Float4{q[0], q[1], s[0], s[1]}, Float4{q[2], q[3], s[2], s[3]}};
  };
  const auto lo = four(0), hi = four(4);
  return {Floats{lo[0], hi[0]}, Floats{lo[1], hi[1]}, Floats{lo[2], hi[2]}, Floats{lo[3], hi[3]}};
}
#endif

// Writes the chosen lanes side by side. All eight places at `to` are overwritten.
template <class V, class T>
inline void pack(T* to, V v, unsigned chosen) {
  store(to, Order(chosen)(v));
}

inline Floats load(const float* from) { return load_as<Floats>(from); }
inline Ints load(const int32_t* from) { return load_as<Ints>(from); }
inline Floats abs(Floats v) { return max(v, splat(0.f) - v); }
inline Ints lane_numbers() {
  static constexpr int32_t numbers[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(numbers);
}
// The lanes that hold data when `left` items remain.
inline Ints first(int left) { return lane_numbers() < splat(left); }

// The sums of four vectors' lanes.
inline Float4 sums(Floats a, Floats b, Floats c, Floats d) {
  const Float4 p = low(a) + high(a), q = low(b) + high(b), r = low(c) + high(c),
               s = low(d) + high(d);
  const Float4 pq = Float4{p[0], q[0], p[1], q[1]} + Float4{p[2], q[2], p[3], q[3]};
  const Float4 rs = Float4{r[0], s[0], r[1], s[1]} + Float4{r[2], s[2], r[3], s[3]};
  return Float4{pq[0], pq[1], rs[0], rs[1]} + Float4{pq[2], pq[3], rs[2], rs[3]};
}
inline float sum(Floats v) {
  const Float4 h = low(v) + high(v);
  return (h[0] + h[2]) + (h[1] + h[3]);
}
inline float least(Floats v) {
  const Float4 h = min(low(v), high(v));
  return min(min(h[0], h[2]), min(h[1], h[3]));
}
inline float greatest(Floats v) {
  const Float4 h = max(low(v), high(v));
  return max(max(h[0], h[2]), max(h[1], h[3]));
}
inline int least_lane(Floats v) { return __builtin_ctz(bits(v <= splat(least(v))) | 128); }

// Eight points or offsets.
struct Vectors {
  Floats x, y, z;
  Vectors operator-(Float4 p) const { return {x - splat(p[0]), y - splat(p[1]), z - splat(p[2])}; }
  Floats dot(Float4 a) const { return x * splat(a[0]) + y * splat(a[1]) + z * splat(a[2]); }
  Floats norm2() const { return x * x + y * y + z * z; }
  Vectors operator+(const Vectors& v) const { return {x + v.x, y + v.y, z + v.z}; }
  Vectors operator-(const Vectors& v) const { return {x - v.x, y - v.y, z - v.z}; }
  Vectors operator*(Floats factor) const { return {x * factor, y * factor, z * factor}; }
  Vectors operator/(Floats divisor) const { return {x / divisor, y / divisor, z / divisor}; }
  Floats dot(const Vectors& v) const { return x * v.x + y * v.y + z * v.z; }
  Float4 at(int lane) const { return Float4{x[lane], y[lane], z[lane], 0}; }
};
inline Vectors splat(Float4 p) { return {splat(p[0]), splat(p[1]), splat(p[2])}; }
inline Vectors select(Ints mask, const Vectors& a, const Vectors& b) {
  return {select(mask, a.x, b.x), select(mask, a.y, b.y), select(mask, a.z, b.z)};
}

}  // namespace pcsimp
