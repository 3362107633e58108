// A channel, the session that owns its tensors, and the freeing of those that are dropped.

#ifndef CLIENT_CPP_INTERNAL_CONNECTION_H_
#define CLIENT_CPP_INTERNAL_CONNECTION_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/channel.h"
#include "client/cpp/internal/private_server.h"
#include "client/cpp/internal/session.h"

namespace tilepool::client::internal {

// Thread-safe.
class Connection {
 public:
  // With no address, starts a private server. Fails unless the server answers.
  static absl::StatusOr<std::shared_ptr<Connection>> Open(Endpoint endpoint);

  Connection(const Endpoint& endpoint, std::unique_ptr<PrivateServer> server);

  [[nodiscard]] const Channel& channel() const { return channel_; }

  // Call this before a request that may make tensors. Returns the session to name in it, once
  // the requests that were submitted are done.
  absl::StatusOr<std::string> Prepare(absl::Duration timeout = absl::InfiniteDuration());
  // The same for a request that is submitted, and so does not wait for them.
  absl::StatusOr<std::string> PrepareAtOnce(absl::Duration timeout);

  // Submitted requests finish in order.
  void NoteSubmitted();
  void NoteFinished();
  absl::Status AwaitSubmitted(absl::Duration timeout = absl::InfiniteDuration());

  uint64_t NewRequestNumber() { return ++last_request_number_; }
  // Has the server stop that request, and drop what it made.
  void Abandon(uint64_t number);

  // Has a tensor freed: now if much memory is waiting, and otherwise soon, along with others.
  void Drop(std::string handle, int64_t bytes);

  // Frees what was dropped or abandoned before now, or else leaves it for the next sweep.
  void Sweep(absl::Duration limit);

 private:
  void TendUntil(const std::stop_token& stop);

  // Each member is used by those below it, and so is destroyed after them.
  std::unique_ptr<PrivateServer> server_;
  Channel channel_;
  Session session_;
  std::atomic<uint64_t> last_request_number_ = 0;

  std::mutex submitted_mutex_;  // Guards the two counts.
  std::condition_variable has_finished_;
  int64_t submitted_ = 0;
  int64_t finished_ = 0;

  std::timed_mutex sweep_mutex_;  // Held while a batch is being freed. Taken before the next.
  std::mutex debts_mutex_;        // Guards the three below. An entry goes once it is confirmed.
  std::vector<std::string> dropped_;
  int64_t dropped_bytes_ = 0;
  std::vector<uint64_t> abandoned_;

  std::jthread tender_;
};

// The number of a request that may make handles. Unless they all get owners, the server is told to
// drop whatever it made for that number, which covers a response that never arrived.
class RequestNumber {
 public:
  explicit RequestNumber(Connection& connection)
      : connection_(connection), value_(connection.NewRequestNumber()) {}
  RequestNumber(const RequestNumber&) = delete;
  RequestNumber& operator=(const RequestNumber&) = delete;
  ~RequestNumber();

  [[nodiscard]] uint64_t value() const { return value_; }
  void MarkOwned() { is_owned_ = true; }

 private:
  Connection& connection_;
  const uint64_t value_;
  bool is_owned_ = false;
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_CONNECTION_H_
