// Exact dot products of i8 activations and integer codes, on AVX2's byte multiplies.

#ifndef KERNELS_TILE_CPU_BYTE_DOTS_H_
#define KERNELS_TILE_CPU_BYTE_DOTS_H_

#include "kernels/tile/cpu/math.h"
#include "kernels/tile/cpu/memory.h"

namespace tilepool::tile {

inline constexpr int kByteDotTerms = 32;

#ifdef __AVX2__

template <typename T, int kCount = kByteDotTerms / sizeof(T)>
using Packet = T __attribute__((ext_vector_type(kCount)));

template <typename T, int kCount = kByteDotTerms / sizeof(T)>
TILE_INLINE Packet<T, kCount> ReadPacket(u64 address) {
  Packet<T, kCount> packet;
  __builtin_memcpy(&packet, PointerTo(address), sizeof(packet));
  return packet;
}

// The lanes `pick(0)`, `pick(1)` and so on. Those past the packet's end are 0.
template <int kCount, typename V>
TILE_INLINE auto Pick(V packet, auto pick) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(packet, V{}, decltype(pick){}(kLane)...);
  }(__make_integer_seq<Sequence, int, kCount>());
}

// Multiplies lane by lane, and adds neighbours. For bytes, that sum must fit an i16.
TILE_INLINE Packet<i32> SumPairs(Packet<i16> a, Packet<i16> b) {
  return __builtin_ia32_pmaddwd256(a, b);
}
TILE_INLINE Packet<i16> SumPairs(Packet<u8> a, Packet<i8> b) {
  using Chars = Packet<char>;
  return __builtin_ia32_pmaddubsw256(__builtin_bit_cast(Chars, a), __builtin_bit_cast(Chars, b));
}

TILE_INLINE Packet<i32> SumTwos(Packet<i16> numbers) { return SumPairs(numbers, Packet<i16>(1)); }

// Lanes from `kFirst` on, `kStep` apart, of `a` and then of `b`.
template <int kFirst, int kStep, typename V>
TILE_INLINE V PickFromBoth(V a, V b) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(a, b, (kFirst + (kLane * kStep))...);
  }(__make_integer_seq<Sequence, int, __builtin_vectorelements(V)>());
}

// Hidden from the compiler, a scale stays one load, which takes none of the vector units' time.
template <typename T>
TILE_INLINE Packet<T> Broadcast(T value) {
  Packet<T> packet(value);
  if constexpr (kIsFloat<T>) asm("" : "+x"(packet));
  return packet;
}

template <typename T>
TILE_INLINE Packet<T> Halves(T first, T second) {
  return __builtin_shufflevector(Broadcast(first), Broadcast(second), 0, 1, 2, 3, 12, 13, 14, 15);
}

TILE_INLINE Line<f32> Scaled(Packet<i32> sums, Packet<f32> scales) {
  const auto widened = [](Packet<f32> packet) TILE_LAMBDA -> Line<f32> {
    return Pick<kLanes>(packet, [](int lane) { return lane; });
  };
  return Times(widened(__builtin_convertvector(sums, Packet<f32>)), widened(scales));
}

// kByteDotTerms terms of activations * (codes - zero) * both scales.
template <int kBits, bool kSigned>
struct ByteDot {
  static constexpr bool kPairs = kBits == 4;  // Whether two cost little more than one.

  // A line whose lanes add up to them.
  [[nodiscard]] TILE_INLINE Line<f32> Sum() const {
    const Packet<f32> scales = Broadcast(activations_scale) * Broadcast(codes_scale);
    if constexpr (kBits < 8) {
      return Scaled(SumPacked(), scales);
    } else if constexpr (kSigned) {
      return Scaled(SumBytes<i8>(), scales);
    } else {
      return Scaled(SumBytes<u8>(), scales);
    }
  }

  // The same, for these and `next`'s. Each has half of the lanes.
  [[nodiscard]] TILE_INLINE Line<f32> SumWith(const ByteDot& next) const {
    const auto words =
        __builtin_shufflevector(ReadPacket<u32, 4>(codes), ReadPacket<u32, 4>(next.codes), 0, 1, 2,
                                3, 4, 5, 6, 7) ^
        (0x11111111U * kBias);
    const Packet<i8> own = ReadPacket<i8>(activations);
    const Packet<i8> others = ReadPacket<i8>(next.activations);
    const auto sum = [&](Packet<u8> evens, Packet<u8> odds) TILE_LAMBDA {
      return SumTwos(SumPairs(evens, PickFromBoth<0, 2>(own, others)) +
                     SumPairs(odds, PickFromBoth<1, 2>(own, others)));
    };
    const Packet<i32> zeros = Halves(zero + kBias, next.zero + kBias);
    return Scaled(
        sum(Lowest(words), Lowest(words >> 4)) - (sum(1, 1) * zeros),
        Halves(activations_scale, next.activations_scale) * Halves(codes_scale, next.codes_scale));
  }

  u64 activations;  // These two are addresses.
  u64 codes;
  i32 zero;
  f32 activations_scale;
  f32 codes_scale;

  // A signed code is taken with its top bit flipped, as if it had a greater zero point.
  static constexpr int kBias = kSigned ? 1 << (kBits - 1) : 0;

  // The first code of each byte.
  TILE_INLINE static Packet<u8> Lowest(Packet<u32> words) {
    return __builtin_bit_cast(Packet<u8>, words) & u8{(1 << kBits) - 1};
  }

  // Unpacking puts the first code of each byte first, then the second, so activations follow suit.
  [[nodiscard]] TILE_INLINE Packet<i32> SumPacked() const {
    constexpr int kPerByte = 8 / kBits;
    constexpr int kBytes = kByteDotTerms / kPerByte;
    constexpr int kWords = kBytes / 4;
    const Packet<u32> words =
        Pick<8>(ReadPacket<u32, kWords>(codes), [](int word) { return word % kWords; });
    const Packet<u32> shifts = Packet<u32>{0, 1, 2, 3, 4, 5, 6, 7} / kWords * kBits;
    const Packet<i8> ordered = Pick<kByteDotTerms>(ReadPacket<i8>(activations), [](int byte) {
      return (byte % kBytes * kPerByte) + (byte / kBytes);
    });
    const auto sum = [&](Packet<u8> bytes)
                         TILE_LAMBDA { return SumTwos(SumPairs(bytes, ordered)); };
    return sum(Lowest(words >> shifts) ^ u8{kBias}) - (sum(1) * (zero + kBias));
  }

  // Pairs of these could saturate as bytes, so they are widened first.
  template <typename Code>
  [[nodiscard]] TILE_INLINE Packet<i32> SumBytes() const {
    constexpr int kHalf = kByteDotTerms / 2;
    const auto half = [&](int first) TILE_LAMBDA {
      const auto wide =
          __builtin_convertvector(ReadPacket<Code, kHalf>(codes + first), Packet<i16>);
      return SumPairs(
          wide - static_cast<i16>(zero),
          __builtin_convertvector(ReadPacket<i8, kHalf>(activations + first), Packet<i16>));
    };
    return half(0) + half(kHalf);
  }
};

#endif  // __AVX2__

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_BYTE_DOTS_H_
