// What a future waits for.
#ifndef CLIENT_CPP_INTERNAL_OUTCOME_H_
#define CLIENT_CPP_INTERNAL_OUTCOME_H_

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/future.h"
#include "client/cpp/internal/connection.h"

namespace tilepool::client::internal {

// Thread-safe. It is set once.
class Outcome {
 public:
  static Future FutureOf(std::shared_ptr<Outcome> outcome) { return Future(std::move(outcome)); }
  static Outcome& Of(const Future& future) { return *future.outcome_; }

  explicit Outcome(const std::shared_ptr<Connection>& connection)
      : connection_(connection), number_(connection->NewRequestNumber()) {}

  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] bool IsFrom(const Connection& connection) const {
    return connection_.lock().get() == &connection;
  }

  // Returns whether it was the first to. After a failure, the server drops what the request made.
  bool Set(absl::StatusOr<Results> results);
  bool Cancel();

  [[nodiscard]] bool done() const;
  [[nodiscard]] const absl::StatusOr<Results>& Wait() const;
  // Waits for the result of that name or, with none, for the only one.
  [[nodiscard]] absl::StatusOr<Value> ValueOf(const std::string& name) const;

 private:
  const std::weak_ptr<Connection> connection_;
  const uint64_t number_;
  mutable std::mutex mutex_;
  mutable std::condition_variable was_set_;
  bool is_set_ = false;
  absl::StatusOr<Results> results_;
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_OUTCOME_H_
