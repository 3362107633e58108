// One gRPC call, from the gate to the log.

#ifndef SERVER_RPC_VISIT_H_
#define SERVER_RPC_VISIT_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "grpcpp/server_context.h"
#include "server/rpc/call.h"
#include "server/teams/gate.h"
#include "server/telemetry/call_log.h"
#include "server/telemetry/metrics.h"

namespace tilepool {

// Where calls come in, and where they are reported.
struct Desk {
  Gate& gate;
  CallLog& log;
  Metrics* metrics;  // Or null.
};

// Asks the gate for a pass, and holds it until it is destroyed.
class Visit {
 public:
  Visit(Desk desk, grpc::ServerContextBase& context, std::string_view method, Gate::Lane lane);

  // If this is OK, there is a team and a pass.
  [[nodiscard]] absl::Status admission() const { return entry_.pass.status(); }
  [[nodiscard]] Team& team() const { return *entry_.team; }
  [[nodiscard]] Gate::Pass& pass() const { return **entry_.pass; }

  // Ends the call from any thread, even while its handler waits for the client.
  void Cancel(const absl::Status& cause);

  // The cause that was given to Cancel, or OK.
  [[nodiscard]] absl::Status cancelled_by() const;

  // Reports the call, and returns what to tell its client.
  grpc::Status End(absl::Status status, const CallNotes& notes = {});

 private:
  const Desk desk_;
  grpc::ServerContextBase& context_;
  const std::string_view method_;
  const uint64_t id_ = NewRequestId();
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const std::unique_ptr<grpc_call, void (*)(grpc_call*)> call_;

  mutable Mutex mutex_;
  absl::Status cancelled_by_ ABSL_GUARDED_BY(mutex_);

  const Gate::Entry entry_;  // Last, because the gate may call Cancel for as long as it lives.
};

}  // namespace tilepool

#endif  // SERVER_RPC_VISIT_H_
