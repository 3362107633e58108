// What the server remembers of one client: its handles, and whether it is still connected.

#ifndef SERVER_TENSORS_SESSION_H_
#define SERVER_TENSORS_SESSION_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace tilepool {

class Allotment;

// A client's own number for one of its requests, or 0 for none.
using RequestNumber = uint64_t;

// Not thread-safe: its TensorStore guards it.
class Session {
 public:
  using Clock = std::chrono::steady_clock;
  // Each with the request that made it.
  using Handles = std::set<std::pair<RequestNumber, std::string>>;

  // An abandonment may overtake its request, so this many of the latest are remembered.
  static constexpr size_t kRememberedAbandonments = 256;

  // A client may resume a session before the server has seen its old connection break, so several
  // calls can hold one. It is lost while none does.
  void Hold() { ++holders_; }
  void Release();
  [[nodiscard]] std::optional<Clock::time_point> lost_since() const;

  Handles& handles() { return handles_; }
  [[nodiscard]] const Handles& handles() const { return handles_; }

  // The device of its new tensors, which becomes `allotment` if it has none yet, or that is down.
  Allotment& Settle(Allotment& allotment);

  // Until Unwatch, `is_abandoned` is set if the request is, or already was.
  void Watch(RequestNumber request, std::atomic<bool>& is_abandoned);
  void Unwatch(const std::atomic<bool>& is_abandoned);

  // Returns the handles that the request has made, for the store to drop.
  std::vector<std::string> Abandon(RequestNumber request);
  [[nodiscard]] bool HasAbandoned(RequestNumber request) const;

 private:
  struct Watcher {
    RequestNumber request;
    std::atomic<bool>* is_abandoned;
  };

  int holders_ = 0;
  Clock::time_point released_ = Clock::now();
  Handles handles_;
  Allotment* home_ = nullptr;
  std::vector<Watcher> watchers_;
  std::vector<RequestNumber> abandoned_;  // The oldest first.
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_SESSION_H_
