#include "client/cpp/future.h"

#include "client/cpp/internal/outcome.h"

namespace tilepool::client {

absl::StatusOr<Value> Future::Get() const { return outcome_->ValueOf(""); }

absl::StatusOr<Results> Future::GetAll() const { return outcome_->Wait(); }

bool Future::done() const { return outcome_->done(); }

bool Future::Cancel() const { return outcome_->Cancel(); }

Promise Future::operator[](std::string name) const {
  return {.future = *this, .name = std::move(name)};
}

}  // namespace tilepool::client
