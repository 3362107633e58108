// A request as one line of text, for the fuzzer's corpus and for recorded plans.

#ifndef TESTS_PLANS_REQUEST_TEXT_H_
#define TESTS_PLANS_REQUEST_TEXT_H_

#include <string_view>

#include "core/plan/request.h"

namespace tilepool {

// Any text gives some request.
//
//   a=bf16:64,32 alpha=0.5 n=3 @k=32 ~m cubes:m=32,n=32/k=2 walk:k=16 stages:2 leaf:2 grid:5 >c
//
// has a tensor, numbers, an extent, a dynamic axis, levels (with a split, and stages), a leaf, a
// grid and an output. There are also `shared:4` after cubes, `uncut` and `tf32`.
Request RequestIn(std::string_view line);

}  // namespace tilepool

#endif  // TESTS_PLANS_REQUEST_TEXT_H_
