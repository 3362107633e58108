// Lines whose elements lie a few apart, as a strided convolution reads them: whole lines of memory
// and a shuffle, which beat a gather. Only the elements of lanes that take part are touched.

#ifndef KERNELS_TILE_CPU_STRIDED_H_
#define KERNELS_TILE_CPU_STRIDED_H_

#include "kernels/tile/tensor.h"

namespace tilepool::tile {

// Part number `kPart` of `line`, once its lanes are moved `kStep` apart, with zeros between them.
template <int kStep, int kPart, typename V>
TILE_INLINE V Spread(V line) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    constexpr int kFirst = kPart * kLanes;
    return __builtin_shufflevector(
        line, V{}, ((kFirst + kLane) % kStep == 0 ? (kFirst + kLane) / kStep : kLanes)...);
  }(LaneNumbers());
}

// The way back: `line`, with the lanes that lie in `part` taken from there.
template <int kStep, int kPart, typename V>
TILE_INLINE V Collect(V line, V part) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(
        line, part,
        (kLane * kStep / kLanes == kPart ? kLanes + (kLane * kStep % kLanes) : kLane)...);
  }(LaneNumbers());
}

// Calls `visit(Fixed<part>(), elements, lanes)` for each line of memory that a strided line spans.
template <int kStep, typename T>
TILE_INLINE void ForEachPart(T* first, auto lanes, auto visit) {
  const Line<i32> taking_part = Select(lanes, Splat<i32>(-1), Splat<i32>(0));
  [&]<int... kPart>(Sequence<int, kPart...>) TILE_LAMBDA {
    (visit(Fixed<kPart>(), first + (i64{kPart} * kLanes),
           Holds(Spread<kStep, kPart>(taking_part) < 0)),
     ...);
  }(__make_integer_seq<Sequence, int, kStep>());
}

// As Tensor::LoadRaw. Elements under 8 bits must lie a byte apart.
template <int kStep, typename Format>
TILE_INLINE auto LoadRawStrided(Tensor<Format> tensor, i64 first, auto lanes) {
  const void* address = PointerTo(tensor.AddressOf(first));
  if constexpr (Format::kBits < 8) {
    static_assert(kStep * Format::kBits == 8);
    const Line<u32> bytes = Convert<u32>(ReadLine(static_cast<const u8*>(address), lanes));
    return (bytes >> static_cast<u32>((first & (kStep - 1)) * Format::kBits)) &
           ((1U << Format::kBits) - 1);
  } else {
    using Raw = Format::Raw;
    Line<Raw> line = {};
    ForEachPart<kStep>(static_cast<const Raw*>(address), lanes,
                       [&](auto part, const Raw* from, Mask wanted) TILE_LAMBDA {
                         line = Collect<kStep, part.kValue>(line, ReadLine(from, wanted));
                       });
    return line;
  }
}

// For elements of whole bytes.
template <int kStep, typename Format>
TILE_INLINE void StoreStrided(Tensor<Format> tensor, i64 first, auto values, auto lanes) {
  using Raw = Format::Raw;
  const Line<Raw> line = Encode<Format>(values);
  ForEachPart<kStep>(static_cast<Raw*>(PointerTo(tensor.AddressOf(first))), lanes,
                     [&](auto part, Raw* to, Mask wanted)
                         TILE_LAMBDA { WriteLine(to, Spread<kStep, part.kValue>(line), wanted); });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_STRIDED_H_
