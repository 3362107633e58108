// Reads a file that an operator wrote.

#ifndef SERVER_RPC_TEXT_FILE_H_
#define SERVER_RPC_TEXT_FILE_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace tilepool {

// Fails, naming the path and the cause, unless it is a readable file of at most 1 MiB.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

}  // namespace tilepool

#endif  // SERVER_RPC_TEXT_FILE_H_
