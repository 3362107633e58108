// The settings and the lifetime of the server's process.

#ifndef SERVER_PROCESS_H_
#define SERVER_PROCESS_H_

#include <optional>
#include <string>

namespace tilepool {

// Sets up signals, limits and malloc. It must run before any thread starts.
void PrepareProcess();

// Has the server stop, as failed. Any thread may call it, and the first reason counts.
void ReportFault(const std::string& reason);

struct Stop {
  std::string reason;
  bool is_fault = false;
};

// Returns on SIGTERM or SIGINT, on a fault, or once nothing can write to the pipe `lifeline`.
Stop WaitForStop(std::optional<int> lifeline);

}  // namespace tilepool

#endif  // SERVER_PROCESS_H_
