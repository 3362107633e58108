// Serves the pool's figures to Prometheus. docs/operating.md lists them.

#ifndef SERVER_TELEMETRY_METRICS_H_
#define SERVER_TELEMETRY_METRICS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/net/address.h"
#include "server/teams/pool.h"
#include "server/telemetry/call_record.h"

namespace tilepool {

// Thread-safe. Labels come from the teams file, the devices and the API, and never from a request.
class Metrics {
 public:
  // `pool` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Metrics>> Serve(const Pool& pool, Address address);

  virtual ~Metrics() = default;

  // With the port that was bound.
  [[nodiscard]] virtual const Address& address() const = 0;

  virtual void Add(const CallRecord& record) = 0;
  virtual void SetHealthy(bool is_healthy) = 0;
  virtual void SetReloaded(bool has_succeeded) = 0;
};

}  // namespace tilepool

#endif  // SERVER_TELEMETRY_METRICS_H_
