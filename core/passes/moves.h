// Lets a float that is only moved keep its bits.
//
// Decoding a float and encoding it again would saturate an 8-bit infinity, and change a NaN's
// payload. So where a tensor's elements reach a result of their own type through nothing but `pad`,
// `where` and casts to that type, they are loaded, chosen and stored as integers:
//
//   y[i]: bf16 = where(c[i], x[i], 2 * z[i])
//   y[i] as u16 = where(c[i], x[i] as u16, encode<bf16>(2 * z[i]))

#ifndef CORE_PASSES_MOVES_H_
#define CORE_PASSES_MOVES_H_

#include "core/ir/program.h"

namespace tilepool {

// `dtype` is that of the tensor which `assignment` writes.
void MoveAsBits(Graph& graph, Assignment& assignment, Dtype dtype);

}  // namespace tilepool

#endif  // CORE_PASSES_MOVES_H_
