// Exact dot products of i8 activations and integer codes, on the instructions that multiply bytes.
// They need AVX2.

#ifndef KERNELS_TILE_CPU_BYTE_DOTS_H_
#define KERNELS_TILE_CPU_BYTE_DOTS_H_

#include "kernels/tile/cpu/math.h"
#include "kernels/tile/cpu/memory.h"

namespace tilepool::tile {

inline constexpr int kByteDotTerms = 32;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
inline constexpr bool kHasVnni = true;
#else
inline constexpr bool kHasVnni = false;
#endif

template <typename T, int kCount = kByteDotTerms / sizeof(T)>
using Packet = T __attribute__((ext_vector_type(kCount)));

template <typename T, int kCount = kByteDotTerms / sizeof(T)>
TILE_INLINE Packet<T, kCount> ReadPacket(u64 address) {
  Packet<T, kCount> packet;
  __builtin_memcpy(&packet, PointerTo(address), sizeof(packet));
  return packet;
}

// The lanes `pick(0)`, `pick(1)` and so on, among those of `a` and then of `b`.
template <int kCount, typename V>
TILE_INLINE auto Pick(V a, V b, auto pick) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(a, b, decltype(pick){}(kLane)...);
  }(__make_integer_seq<Sequence, int, kCount>());
}

// `packet`, and then zeros up to `kCount` lanes.
template <int kCount, typename V>
TILE_INLINE auto Widened(V packet) {
  return Pick<kCount>(packet, V{},
                      [](int lane) { return Least(lane, __builtin_vectorelements(V)); });
}

// The packets `part(kFirst)`, `part(kFirst + 1)` and so on, end to end.
template <int kCount, int kFirst = 0>
TILE_INLINE auto Joined(auto part) {
  if constexpr (kCount == 1) {
    return part(kFirst);
  } else {
    const auto early = Joined<kCount / 2, kFirst>(part);
    return Pick<2 * __builtin_vectorelements(decltype(early))>(
        early, Joined<kCount / 2, kFirst + (kCount / 2)>(part), [](int lane) { return lane; });
  }
}

// Calls the builtin `name` for vectors as wide as Words. Unlike assembly, equal calls are merged.
#define TILE_CALL_BY_WIDTH(name, ...)                                          \
  if constexpr (sizeof(Words) == 16) {                                         \
    return __builtin_bit_cast(Words, __builtin_ia32_##name##128(__VA_ARGS__)); \
  } else if constexpr (sizeof(Words) == 32) {                                  \
    return __builtin_bit_cast(Words, __builtin_ia32_##name##256(__VA_ARGS__)); \
  } else {                                                                     \
    return __builtin_bit_cast(Words, __builtin_ia32_##name##512(__VA_ARGS__)); \
  }

template <typename T, typename Words>
TILE_INLINE auto Split(Words words) {
  return __builtin_bit_cast(Packet<T, sizeof(Words) / sizeof(T)>, words);
}

// In each i16, the sum of the products of its two unsigned and two signed bytes.
template <typename Words>
TILE_INLINE Words SumPairs(Words without_sign, Words with_sign) {
  TILE_CALL_BY_WIDTH(pmaddubsw, Split<char>(without_sign), Split<char>(with_sign))
}

// In each i32, the sum of the products of its two i16 halves.
template <typename Words>
TILE_INLINE Words SumHalves(Words a, Words b) {
  TILE_CALL_BY_WIDTH(pmaddwd, Split<i16>(a), Split<i16>(b))
}

// To each i32 of `total`, adds the products of its four unsigned and four signed bytes. With no
// VNNI the total is two i16 halves, which must not overflow, until EndBytes adds them up.
template <typename Words>
TILE_INLINE Words AddBytes(Words total, Words without_sign, Words with_sign) {
  if constexpr (kHasVnni) {
    TILE_CALL_BY_WIDTH(vpdpbusd, total, Split<u8>(without_sign), Split<char>(with_sign))
  } else {
    return __builtin_bit_cast(Words,
                              Split<i16>(total) + Split<i16>(SumPairs(without_sign, with_sign)));
  }
}

#undef TILE_CALL_BY_WIDTH

template <typename Words>
TILE_INLINE Words EndBytes(Words total) {
  return kHasVnni ? total : SumHalves(total, Words(0x10001));
}

// kByteDotTerms terms of activations * activations_scale * ((codes - zero) * codes_scale -
// minimum). No code is above `kMost`, once a signed one has its top bit flipped.
template <int kCodeBits, bool kSigned, int kMost, bool kMinimum>
struct ByteDot {
  static constexpr int kBits = kCodeBits;
  static constexpr int kBias = kSigned ? 1 << (kBits - 1) : 0;  // What that flip adds.
  static constexpr bool kMayOverflow = !kHasVnni && kMost > 127;
  static constexpr bool kHasMinimum = kMinimum;

  Packet<i8> activations;
  Packet<u8, kByteDotTerms * kBits / 8> codes;
  i32 zero;
  f32 activations_scale;
  f32 codes_scale;
  f32 minimum;
};

// Sums `kCount` dots side by side. Each has as many lanes as a code has bits, in the order of its
// terms.
template <typename Dot, int kCount>
class DotsInLine {
 public:
  // A line whose lanes add up to them all. `dot(i, half)` is the one that starts where the first or
  // second half of dot i does. The second gives only its scale, and only `kScalesHalves`.
  template <bool kScalesHalves>
  TILE_INLINE static Line<f32> Sum(auto dot) {
    const auto activations =
        Joined<kCount>([&](int i) TILE_LAMBDA { return dot(i, 0).activations; });
    const auto codes = Joined<kCount>([&](int i) TILE_LAMBDA { return dot(i, 0).codes; });
    const Words all = SumOf(Words(kEachByte * kEachCode), activations);
    const Words flipped = __builtin_bit_cast(Words, Widened<4 * kWords>(codes)) ^
                          (kEachByte * kEachCode * Dot::kBias);
    const Words zeros =
        ByPiece<kCount>([&](int i) TILE_LAMBDA { return dot(i, 0).zero + Dot::kBias; });
    const Words sums = SumOf(flipped, activations) - (all * zeros);

    constexpr int kPieces = kScalesHalves ? 2 : 1;
    const Floats outer =
        ByPiece<kCount>([&](int i) TILE_LAMBDA { return dot(i, 0).activations_scale; });
    const Floats inner = ByPiece<kCount * kPieces>(
        [&](int i) TILE_LAMBDA { return dot(i / kPieces, i % kPieces).codes_scale; });
    const Floats floats = __builtin_convertvector(sums, Floats);
    if constexpr (Dot::kHasMinimum) {
      const Floats minima = ByPiece<kCount>([&](int i) TILE_LAMBDA { return dot(i, 0).minimum; });
      const Floats weighted =
          Plus(Times(floats, inner), -(__builtin_convertvector(all, Floats) * minima));
      return Times(AsLine(weighted), AsLine(outer));
    }
    return Times(AsLine(floats), AsLine(outer * inner));
  }

 private:
  static constexpr int kBits = Dot::kBits;
  static constexpr int kPerByte = 8 / kBits;
  static constexpr int kUsed = kCount * kBits;
  static constexpr int kWords = Greatest(kUsed, 4);  // The instructions take no fewer.
  static constexpr i32 kEachByte = 0x01010101;
  static constexpr i32 kEachCode = 0xFF / ((1 << kBits) - 1);  // A byte whose codes are all 1.

  using Words = Packet<i32, kWords>;
  using Floats = Packet<f32, kWords>;

  // The first code of each byte meets every kPerByte-th activation, then the second, and so on.
  template <typename Activations>
  TILE_INLINE static Words SumOf(Words codes, Activations activations) {
    if constexpr (Dot::kMayOverflow) {
      const auto pairs = Split<i16>(activations);
      return SumHalves(codes & 0xFF00FF, __builtin_bit_cast(Words, pairs << 8 >> 8)) +
             SumHalves(__builtin_bit_cast(Words, Split<u16>(codes) >> 8),
                       __builtin_bit_cast(Words, pairs >> 8));
    } else {
      Words total = {};
      [&]<int... kPlace>(Sequence<int, kPlace...>) TILE_LAMBDA {
        ((total = AddBytes(total, (codes >> (kPlace * kBits)) & (kEachByte * ((1U << kBits) - 1)),
                           AtPlace<kPlace>(activations))),
         ...);
      }(__make_integer_seq<Sequence, int, kPerByte>());
      return EndBytes(total);
    }
  }

  template <int kPlace, typename Activations>
  TILE_INLINE static Words AtPlace(Activations activations) {
    return __builtin_bit_cast(Words, Pick<4 * kWords>(activations, Activations{}, [](int byte) {
                                return Least((byte * kPerByte) + kPlace,
                                             i64{kCount} * kByteDotTerms);
                              }));
  }

  // `value(i)` in each of so many equal pieces of the lanes that are used, and 0 in any others.
  template <int kPieces>
  TILE_INLINE static auto ByPiece(auto value) {
    using T = decltype(value(0));
    const Words lanes = Pick<kWords>(Ramp<i32>(0), Line<i32>{}, [](int lane) { return lane; });
    Packet<T, kWords> all = {};
    TILE_UNROLL
    for (int piece = kPieces - 1; piece >= 0; --piece) {
      Packet<T, kWords> one(value(piece));
      // Hidden from the compiler, a scale stays one load, which takes none of the vector units'
      // time.
      if constexpr (kIsFloat<T>) asm("" : "+v"(one));
      all = lanes < (piece + 1) * kUsed / kPieces ? one : all;
    }
    return all;
  }

  TILE_INLINE static Line<f32> AsLine(Floats floats) { return Widened<kLanes>(floats); }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_BYTE_DOTS_H_
