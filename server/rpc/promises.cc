#include "server/rpc/promises.h"

#include <algorithm>

#include "core/status.h"

namespace tilepool {

void Promises::Remember(uint64_t request_number, const v1::Outcome& outcome) {
  constexpr size_t kMostRemembered = 1024;
  constexpr size_t kMostBytes = size_t{16} << 20;
  Remembered& newest = latest_.emplace_front(
      request_number,
      absl::Status(static_cast<absl::StatusCode>(outcome.code()), outcome.message()));
  newest.bytes = outcome.message().size();
  for (const v1::Result& result : outcome.results()) {
    const auto& entry = newest.handles.emplace_back(result.name(), result.tensor().handle());
    newest.bytes += sizeof(entry) + entry.first.size() + entry.second.size();
  }
  bytes_ += newest.bytes;
  while (latest_.size() > kMostRemembered || bytes_ > kMostBytes) {
    bytes_ -= latest_.back().bytes;
    latest_.pop_back();
  }
}

absl::Status Promises::Keep(v1::Computation& computation) const {
  for (v1::Input& input : *computation.mutable_inputs()) {
    if (!input.has_promise()) continue;
    ASSIGN_OR_RETURN(std::string handle, HandleOf(input.promise()));
    input.set_handle(std::move(handle));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Promises::HandleOf(const v1::Promise& promise) const {
  const auto earlier =
      std::ranges::find(latest_, promise.request_number(), &Remembered::request_number);
  if (earlier == latest_.end())
    return absl::NotFoundError("a promise is of none of this stream's latest submissions");
  RETURN_IF_ERROR(earlier->status);
  const auto& handles = earlier->handles;
  if (promise.name().empty() && handles.size() != 1)
    return Invalid("an earlier request has %d results, so one must be named", handles.size());
  const auto result = std::ranges::find_if(handles, [&](const auto& entry) {
    return promise.name().empty() || entry.first == promise.name();
  });
  if (result == handles.end())
    return Invalid("an earlier request has no result named %s", promise.name());
  if (result->second.empty())
    return Invalid("the result %s of an earlier request was not kept", result->first);
  return result->second;
}

}  // namespace tilepool
