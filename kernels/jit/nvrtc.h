// The compiler of CUDA kernels.

#ifndef KERNELS_JIT_NVRTC_H_
#define KERNELS_JIT_NVRTC_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/compiler.h"
#include "kernels/jit/embedded_file.h"

namespace tilepool {

// An installed libnvrtc.
struct Nvrtc {
  // Takes `library` if that is not empty. Otherwise takes the first NVRTC 13 that it finds in
  // this program's installation, on the loader's path, or in /usr/local/cuda. The error is one
  // line.
  static absl::StatusOr<Nvrtc> Find(const std::filesystem::path& library = {});

  std::filesystem::path path;
  std::string version;             // Such as "13.0".
  std::vector<int> architectures;  // That it compiles for: 80 for sm_80.
};

// What the driver is given. The cubin is built either way, for only that checks inline assembly.
enum class CudaImage : uint8_t { kCubin, kPtx };

// Each compilation runs this very program as a child process, so its main must begin with
// ActAsNvrtcChild, and pass the same `headers`. Sources can include those, and nothing else.
absl::StatusOr<std::unique_ptr<Compiler>> MakeNvrtcCompiler(const Nvrtc& nvrtc, int architecture,
                                                            CudaImage image,
                                                            absl::Span<const EmbeddedFile> headers);

// If `arguments`, which leave out the program's name, are those of such a child, compiles and
// exits.
void ActAsNvrtcChild(absl::Span<const std::string_view> arguments,
                     absl::Span<const EmbeddedFile> headers);

}  // namespace tilepool

#endif  // KERNELS_JIT_NVRTC_H_
