// The settings and the lifetime of the server's process.

#ifndef SERVER_PROCESS_H_
#define SERVER_PROCESS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tilepool {

// Sets up signals, limits and malloc. It must run before any thread starts.
void PrepareProcess();

// Gives back the free pages that lie between blocks in use, which malloc would keep for good.
void ReturnFreedMemory();

struct Event {
  enum class Kind : uint8_t {
    kNone,
    kReload,  // SIGHUP.
    kDrain,   // SIGTERM.
    kStop,    // SIGINT, or the end of the lifeline.
  };

  Kind kind = Kind::kNone;
  std::string reason;
};

// Waits for at most `time`. The pipe `lifeline` ends once nothing can write to it.
Event WaitForEvent(std::chrono::milliseconds time, std::optional<int> lifeline);

}  // namespace tilepool

#endif  // SERVER_PROCESS_H_
