// Decodes quantised values through tables.
//
// A function of a short code is evaluated on all the codes, and then looked up with a permute.
// Where the function is the same for neighbouring lines, as in a group that has one scale, the
// compiler keeps its table; where it is constant, the table is too.

#ifndef KERNELS_TILE_CPU_TABLES_H_
#define KERNELS_TILE_CPU_TABLES_H_

#include "kernels/tile/tensor.h"

namespace tilepool::tile {

// The lanes of `table` that the low bits of `indices` name.
TILE_INLINE Line<f32> Permute(Line<f32> table, Line<u32> indices) {
#ifdef __AVX512F__
  return __builtin_ia32_permvarsf512(table, BitCast<i32>(indices));
#elif defined(__AVX2__)
  return __builtin_ia32_permvarsf256(table, BitCast<i32>(indices));
#else
  return __builtin_shufflevector(table, indices);
#endif
}

// The same, in a table of `kCount` entries, of which `part(first)` gives a line.
template <int kCount>
TILE_INLINE Line<f32> Permute(auto part, Line<u32> indices) {
  static_assert(kCount <= 2 * kLanes);
  const Line<f32> early = Permute(part(0), indices);
  if constexpr (kCount <= kLanes) {
    return early;
  } else {
    return (indices & kLanes) != 0 ? Permute(part(kLanes), indices) : early;
  }
}

// `function(codes, AllLanes())`, where only the low `kBits` of each code count.
template <int kBits>
TILE_INLINE Line<f32> LookUp(auto codes, auto function) {
  const auto part = [&](int first) TILE_LAMBDA {
    return function(Ramp<u32>(first) & ((1U << kBits) - 1), AllLanes());
  };
  return Permute<(1 << kBits)>(part, Convert<u32>(codes));
}

// The integers in [kLow, kHigh] whose low `kBits` are `codes`; kHigh where there is none.
template <int kBits, i32 kLow, i32 kHigh>
TILE_INLINE Line<i32> IntegersOf(Line<u32> codes) {
  return Minimum(((Convert<i32>(codes) - kLow) & ((1 << kBits) - 1)) + kLow, Splat<i32>(kHigh));
}

// As Tensor::Gather, among the `kCount` elements from `first`, all of which may be read.
template <int kCount>
TILE_INLINE Line<f32> GatherNear(auto tensor, i64 first, Line<i32> offsets) {
  const auto part = [&](int offset) TILE_LAMBDA {
    return tensor.Load(first + offset, FirstLanes(kCount - offset));
  };
  return Permute<kCount>(part, Convert<u32>(offsets));
}

// The lanes of the two halves of `line`, taken in turn. That is the order in which sixteen 4-bit
// codes unpack with a single shift, and a sum along the line may take its terms in any.
template <typename V>
TILE_INLINE V Interleave(V line) {
  if constexpr (kSame<V, AllLanes> || kSame<V, bool>) {
    return line;
  } else {
    return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
      return __builtin_shufflevector(line, line, ((kLane / 2) + (kLane % 2 * kLanes / 2))...);
    }(LaneNumbers());
  }
}

// Interleave(tensor.LoadRaw(first, lanes)), with junk above each code.
template <typename Format>
TILE_INLINE Line<u32> LoadInterleaved(Tensor<Format> tensor, i64 first, auto lanes) {
  static_assert(kLanes * Format::kBits == 64);
  if constexpr (!kSame<decltype(lanes), Mask>) {
    if (Both(lanes, first % 2 == 0)) [[likely]] {
      using Pairs = u64 __attribute__((ext_vector_type(kLanes / 2)));
      u64 bits = 0;
      __builtin_memcpy(&bits, PointerTo(tensor.AddressOf(first)), sizeof(bits));
      return __builtin_bit_cast(Line<u32>, Pairs(bits)) >> (Ramp<u32>(0) / 2 * Format::kBits);
    }
  }
  return Interleave(tensor.LoadRaw(first, lanes));
}

// tensor.LoadRaw(first, lanes), with junk above each code, where a word holds a line of them.
template <typename Format>
TILE_INLINE Line<u32> LoadCodes(Tensor<Format> tensor, i64 first, auto lanes) {
  constexpr int kBits = kLanes * Format::kBits;
  if constexpr (!kSame<decltype(lanes), Mask> && (kBits == 16 || kBits == 32)) {
    if (Both(lanes, first % (8 / Format::kBits) == 0)) [[likely]] {
      using Part = unsigned _BitInt(kBits);
      using Parts = Part __attribute__((ext_vector_type(kLanes * 32 / kBits)));
      Part bits = 0;
      __builtin_memcpy(&bits, PointerTo(tensor.AddressOf(first)), sizeof(bits));
      return __builtin_bit_cast(Line<u32>, Parts(bits)) >> Ramp<u32>(0, Format::kBits);
    }
  }
  return tensor.LoadRaw(first, lanes);
}

// Every value of a float of at most 16 bits. It is filled when a kernel that uses it is loaded.
template <typename Format>
struct Values {
  Values() {
    for (int raw = 0; raw < 1 << Format::kBits; raw += kLanes)
      WriteLine(by_bits + raw, Format::Decode(Ramp<typename Format::Raw>(raw)));
  }

  f32 by_bits[1 << Format::kBits];
};

template <typename Format>
static const Values<Format> kValues;  // NOLINT(bugprone-throwing-static-initialization)

// As Tensor::Element, with two loads and no arithmetic: the vector units have the codes to decode.
template <typename Format>
TILE_INLINE f32 LookUpElement(Tensor<Format> tensor, i64 position, bool inside = true) {
  const auto* raw = static_cast<const Format::Raw*>(PointerTo(tensor.AddressOf(position)));
  return kValues<Format>.by_bits[inside ? *raw : 0];
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_TABLES_H_
