#include "kernels/jit/toolchain.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "kernels/jit/installation.h"
#include "kernels/jit/subprocess.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestVersion = 22;

std::vector<fs::path> FoldersToSearch() {
  // A package keeps its clang out of bin/, where it would hide the user's.
  std::vector<fs::path> folders = {Installation() / "libexec", Installation() / "bin"};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment.
  if (const char* path = std::getenv("PATH")) {
    for (const std::string_view folder : absl::StrSplit(path, ':')) folders.emplace_back(folder);
  }
  std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
  return folders;
}

// `report` is what `clang -###` printed.
absl::StatusOr<std::string> Describe(std::string_view report) {
  using Halves = std::pair<std::string_view, std::string_view>;
  const Halves banner = absl::StrSplit(report, absl::MaxSplits("clang version ", 1));
  const std::string_view version = banner.second.substr(0, banner.second.find('\n'));
  int major = 0;
  if (!absl::SimpleAtoi(version.substr(0, version.find('.')), &major) || major < kOldestVersion) {
    return absl::FailedPreconditionError(absl::StrFormat("its version is \"%s\"", version));
  }
  std::string description(version);
  std::string_view previous;
  for (const std::string_view word : absl::StrSplit(report, "\" \"")) {
    if (previous == "-triple" || previous == "-tune-cpu" || previous.starts_with("-target-")) {
      absl::StrAppend(&description, " ", word);
    }
    previous = word;
  }
  return description;
}

absl::StatusOr<Toolchain> Examine(const fs::path& clang, const std::vector<std::string>& flags) {
  std::error_code ignored;
  fs::path linker = clang.parent_path() / "ld.lld";
  if (!fs::exists(linker, ignored)) linker = fs::canonical(clang, ignored).parent_path() / "ld.lld";
  if (!fs::exists(linker, ignored)) return absl::NotFoundError("it has no ld.lld next to it");

  Command command{.arguments = {clang, "-###", "/dev/null"}};
  command.arguments.insert(command.arguments.begin() + 1, flags.begin(), flags.end());
  ASSIGN_OR_RETURN(const Printed printed, RunCommand(command));
  ASSIGN_OR_RETURN(std::string description, Describe(printed.diagnostics));
  return Toolchain{.clang = clang, .linker = linker, .description = std::move(description)};
}

}  // namespace

absl::StatusOr<Toolchain> FindToolchain(const std::vector<std::string>& flags) {
  std::string rejected;
  for (const fs::path& folder : FoldersToSearch()) {
    for (const fs::path& clang :
         {folder / "clang", folder / absl::StrCat("clang-", kOldestVersion)}) {
      if (access(clang.c_str(), X_OK) != 0) continue;
      absl::StatusOr<Toolchain> toolchain = Examine(clang, flags);
      if (toolchain.ok()) return toolchain;
      absl::StrAppend(&rejected, "\n", clang.string(),
                      " will not do: ", toolchain.status().message());
    }
  }
  return absl::FailedPreconditionError(
      absl::StrFormat("CPU kernels need clang %d or later with ld.lld, and there is none in %s or "
                      "on PATH%s",
                      kOldestVersion, Installation().string(), rejected));
}

}  // namespace tilepool
