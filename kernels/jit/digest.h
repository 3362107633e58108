// SHA-256, for cache keys and checksums.

#ifndef KERNELS_JIT_DIGEST_H_
#define KERNELS_JIT_DIGEST_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/jit/embedded_file.h"

namespace tilepool {

inline constexpr size_t kDigestLength = 64;

// In lower-case hexadecimal. Where one part ends and the next begins also counts.
std::string DigestOf(absl::Span<const std::string_view> parts);

// Of their paths and their text.
std::string DigestOfFiles(absl::Span<const EmbeddedFile> files);

}  // namespace tilepool

#endif  // KERNELS_JIT_DIGEST_H_
