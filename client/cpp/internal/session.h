// The session that owns a client's tensors, which outlives any one connection.

#ifndef CLIENT_CPP_INTERNAL_SESSION_H_
#define CLIENT_CPP_INTERNAL_SESSION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/channel.h"

namespace tilepool::client::internal {

// For calls that nobody asked for, which a frozen server must not hold up.
inline constexpr absl::Duration kErrandLimit = absl::Seconds(2);

// Thread-safe. It opens on first use, and if the server has lost it, another takes its place. It
// closes when it is destroyed, or when the process exits without destroying it.
class Session {
 public:
  // The channel must outlive it.
  explicit Session(const Channel& channel);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // The name, once a call holds the session.
  absl::StatusOr<std::string> Held();

  // Neither makes a call. The name is empty before the first use.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_held() const;

  // One thread must call this several times a second. It resumes a session that is lost, and runs
  // `errand` if it is held.
  void Tend(const std::stop_token& stop, absl::FunctionRef<void()> errand);

  // If the server is out of reach, the lease frees the tensors instead.
  void Close() const;

 private:
  void WakeIfPaused();
  absl::Status Resume(const std::stop_token& stop);

  const Channel& channel_;
  // By the wall clock, because the steady one stops while the machine sleeps.
  std::atomic<int64_t> tended_nanos_;
  std::atomic<bool> is_tending_ = false;            // To wait for a slow server is no pause.
  absl::Time next_attempt_ = absl::InfinitePast();  // Only Tend uses it.

  std::mutex resume_mutex_;  // Held during a call. Taken before the next.
  mutable std::mutex call_mutex_;
  std::unique_ptr<HoldingCall> call_;
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_SESSION_H_
