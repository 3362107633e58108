#include "kernels/jit/digest.h"

#include <openssl/evp.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"

namespace tilepool {

std::string DigestOf(absl::Span<const std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  CHECK(EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr));
  for (const std::string_view part : parts) {
    const uint64_t size = part.size();
    EVP_DigestUpdate(context.get(), &size, sizeof size);
    EVP_DigestUpdate(context.get(), part.data(), part.size());
  }
  std::array<char, kDigestLength / 2> digest{};
  EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString({digest.data(), digest.size()});
}

std::string DigestOfFiles(absl::Span<const EmbeddedFile> files) {
  std::vector<std::string_view> parts;
  for (const EmbeddedFile& file : files) parts.insert(parts.end(), {file.path, file.text});
  return DigestOf(parts);
}

}  // namespace tilepool
