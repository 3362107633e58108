// Sends a pool's submitted requests over one stream, in order, and hands out their outcomes.
#ifndef CLIENT_CPP_INTERNAL_PIPELINE_H_
#define CLIENT_CPP_INTERNAL_PIPELINE_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/future.h"
#include "client/cpp/internal/channel.h"
#include "client/cpp/internal/compiled.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/internal/outcome.h"
#include "client/cpp/request.h"

namespace tilepool::client::internal {

// Thread-safe. Destroying it waits for the requests under way.
class Pipeline {
 public:
  explicit Pipeline(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  // Copies the arrays, and waits while the window is full. The call of a `function` has no formula.
  absl::StatusOr<Future> Submit(std::string_view formula, const Inputs& inputs,
                                const RunOptions& options,
                                std::shared_ptr<const Compiled> function = nullptr);

 private:
  struct Entry {
    v1::Submission submission;
    std::vector<v1::SubmitRequest> chunks;
    size_t bytes = 0;  // Of both.
    Inputs held;       // By position, with a number for each array.
    std::shared_ptr<const Compiled> function;
    std::shared_ptr<Outcome> outcome;
  };

  void Pump(const std::stop_token& stop);
  // Until the stream is over, or has been idle for a while.
  void WriteEntries(Channel::Write<v1::SubmitRequest> write, const std::stop_token& is_over,
                    const std::stop_token& stop);
  // One that cannot run is sent empty, which keeps the outcomes in step.
  static v1::Submission SubmissionOf(const Entry& entry);
  void FinishOldest(const absl::StatusOr<v1::Outcome>& answer);

  const std::shared_ptr<Connection> connection_;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable_any has_changed_;
  std::deque<std::shared_ptr<const Entry>>
      entries_;        // Those that are unfinished, the oldest first.
  size_t sent_ = 0;    // How many of them.
  size_t bytes_ = 0;   // Of them all.
  std::jthread pump_;  // From the first request on.
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_PIPELINE_H_
