#include "server/machine_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/arithmetic.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

// The lowest number in the files called `name`, from `folder` down to its subfolder `group`.
int64_t LowestLimit(fs::path folder, const fs::path& group, std::string_view name) {
  int64_t lowest = kTooMany;
  for (const fs::path& step : group) {
    if (step != "/") folder /= step;
    if (int64_t limit = 0; std::ifstream(folder / name) >> limit) lowest = std::min(lowest, limit);
  }
  return lowest;
}

}  // namespace

int64_t UsableMemory(const fs::path& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const fs::path groups = root / "sys/fs/cgroup";
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is "ID:CONTROLLERS:PATH", and version 2 names no controller.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (fields[1].empty()) {
      bytes = std::min(bytes, LowestLimit(groups, fields[2], "memory.max"));
    } else if (fields[1] == "memory") {
      bytes = std::min(bytes, LowestLimit(groups / "memory", fields[2], "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

}  // namespace tilepool
