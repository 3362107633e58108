#include "server/rpc/text_file.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr size_t kMostBytes = size_t{1} << 20;

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  const auto fail = [&] {
    return Invalid("cannot read %s: %s", path.string(), std::generic_category().message(errno));
  };
  FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return fail();
  const absl::Cleanup close = [file] { std::fclose(file); };
  std::string text(kMostBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  if (std::ferror(file) != 0) return fail();
  if (text.size() > kMostBytes) return Invalid("%s is over the limit of 1 MiB", path.string());
  return text;
}

}  // namespace tilepool
