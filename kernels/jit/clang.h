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
// Takes the first clang 22 or later, with ld.lld next to it, that it finds in this program's
// installation or on PATH. It writes nothing to any disk.
absl::StatusOr<std::unique_ptr<Compiler>> MakeClangCompiler(std::vector<std::string> flags,
                                                            absl::Span<const EmbeddedFile> headers);

}  // namespace tilepool

#endif  // KERNELS_JIT_CLANG_H_
