// The compiler of CPU kernels.

#ifndef KERNELS_JIT_CLANG_H_
#define KERNELS_JIT_CLANG_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/compiler.h"
#include "kernels/jit/embedded_file.h"

namespace tilepool {

// Makes freestanding C++20 shared objects, whose calls to libm, memcpy and memset are resolved when
// they are loaded. `flags` choose the optimisations and the target; the identity holds what
// -march=native turned out to mean. Sources can include `headers`, and nothing else.
//
// Given the names of all `entries`, the extern "C" functions that a source may define, it joins
// sources. A source may then include a header only in its first line, and the rest must be at home
// in a namespace. It writes nothing to any disk.
absl::StatusOr<std::unique_ptr<Compiler>> MakeClangCompiler(std::vector<std::string> flags,
                                                            absl::Span<const EmbeddedFile> headers,
                                                            std::vector<std::string> entries = {});

}  // namespace tilepool

#endif  // KERNELS_JIT_CLANG_H_
