#include "server/rpc/text_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/status.h"

namespace tilepool {
namespace {

constexpr size_t kMostBytes = size_t{1} << 20;

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  const auto fail = [&] {
    return Invalid("cannot read %s: %s", path.string(), std::generic_category().message(errno));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) return fail();
  std::string text(kMostBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (std::ferror(file.get()) != 0) return fail();
  if (text.size() > kMostBytes) return Invalid("%s is over the limit of 1 MiB", path.string());
  return text;
}

}  // namespace tilepool
