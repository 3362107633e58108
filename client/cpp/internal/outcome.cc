#include "client/cpp/internal/outcome.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tilepool::client::internal {

bool Outcome::Set(absl::StatusOr<Results> results) {
  const std::shared_ptr<Connection> connection = results.ok() ? nullptr : connection_.lock();
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_set_, true)) return false;
  if (connection) connection->Abandon(number_);
  results_ = std::move(results);
  was_set_.notify_all();
  return true;
}

bool Outcome::Cancel() {
  if (!Set(absl::CancelledError("the request was cancelled"))) return false;
  if (const std::shared_ptr<Connection> connection = connection_.lock())
    connection->Sweep(kErrandLimit);
  return true;
}

bool Outcome::done() const {
  const std::scoped_lock lock(mutex_);
  return is_set_;
}

const absl::StatusOr<Results>& Outcome::Wait() const {
  std::unique_lock lock(mutex_);
  was_set_.wait(lock, [&] { return is_set_; });
  return results_;
}

absl::StatusOr<Value> Outcome::ValueOf(const std::string& name) const {
  const absl::StatusOr<Results>& results = Wait();
  if (!results.ok()) return results.status();
  if (name.empty() && results->size() != 1)
    return absl::InvalidArgumentError(
        absl::StrCat("a request has ", results->size(), " results, so one must be named"));
  const auto found = name.empty() ? results->begin() : results->find(name);
  if (found == results->end())
    return absl::InvalidArgumentError(absl::StrCat("a request has no result named ", name));
  return found->second;
}

}  // namespace tilepool::client::internal
