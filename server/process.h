// The settings and the lifetime of the server's process.

#ifndef SERVER_PROCESS_H_
#define SERVER_PROCESS_H_

#include <optional>
#include <string_view>

namespace tilepool {

// Sets up signals, limits and malloc. It must run before any thread starts.
void PrepareProcess();

// Returns, with the reason, on SIGTERM or SIGINT, or once nothing can write to the pipe `lifeline`.
std::string_view WaitForStop(std::optional<int> lifeline);

}  // namespace tilepool

#endif  // SERVER_PROCESS_H_
