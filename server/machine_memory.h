// How much memory this process may use.

#ifndef SERVER_MACHINE_MEMORY_H_
#define SERVER_MACHINE_MEMORY_H_

#include <cstdint>
#include <filesystem>

namespace tilepool {

// The machine's RAM, or the limit of the process's control groups if that is lower. /proc and /sys
// are looked for under `root`.
int64_t UsableMemory(const std::filesystem::path& root = "/");

}  // namespace tilepool

#endif  // SERVER_MACHINE_MEMORY_H_
