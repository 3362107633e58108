// How the tensor cores' instructions spell their types.

#ifndef KERNELS_TILE_CUDA_OPERAND_TYPES_H_
#define KERNELS_TILE_CUDA_OPERAND_TYPES_H_

#include "kernels/tile/formats.h"

namespace tilepool::tile {

template <char... kLetters>
struct Text {
  static constexpr char kText[] = {kLetters..., '\0'};
};

// An f32 of which tensor cores take the first 19 bits.
struct Tf32 : F32 {};

template <typename Format>
struct TypeName;
template <>
struct TypeName<F32> : Text<'f', '3', '2'> {};
template <>
struct TypeName<I32> : Text<'s', '3', '2'> {};
template <>
struct TypeName<Tf32> : Text<'t', 'f', '3', '2'> {};
template <>
struct TypeName<F16> : Text<'f', '1', '6'> {};
template <>
struct TypeName<Bf16> : Text<'b', 'f', '1', '6'> {};
template <>
struct TypeName<F8e4m3> : Text<'e', '4', 'm', '3'> {};
template <>
struct TypeName<F8e5m2> : Text<'e', '5', 'm', '2'> {};
template <>
struct TypeName<I8> : Text<'s', '8'> {};
template <>
struct TypeName<U8> : Text<'u', '8'> {};

// One instruction takes 32 bytes of depth.
template <typename Plan>
inline constexpr int kLeafDepth = 256 / Plan::Rows::Format::kBits;

// What its products are summed in.
template <typename Format>
struct SumFormat {
  using Type = F32;
};
template <>
struct SumFormat<I8> {
  using Type = I32;
};
template <>
struct SumFormat<U8> : SumFormat<I8> {};

template <typename Plan>
using LeafFormat = SumFormat<typename Plan::Rows::Format>::Type;

}  // namespace tilepool::tile

// An operand of inline assembly that is spliced in as text.
#ifndef TILE_TYPE
#define TILE_TYPE(...) "C"(tilepool::tile::TypeName<__VA_ARGS__>::kText)
#endif

#endif  // KERNELS_TILE_CUDA_OPERAND_TYPES_H_
