// The client of tilepool. docs/clients.md is its manual.

#ifndef CLIENT_CPP_POOL_H_
#define CLIENT_CPP_POOL_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/function.h"
#include "client/cpp/plan.h"
#include "client/cpp/request.h"

namespace tilepool::client {
namespace internal {
class Connection;
}  // namespace internal

struct DeviceStatus {
  std::string name;
  std::string description;
  int64_t memory_limit = 0;  // In bytes: the team's quota, or else all that the device has.
  int64_t memory_used = 0;   // By the team.
  std::vector<std::string> disabled_leaves;  // Those that failed the self-test, such as "wgmma".
};

// A team's figures, as an admin sees them.
struct TeamStatus {
  std::string name;
  double weight = 1;
  std::vector<DeviceStatus> devices;
  int64_t compilations = 0;
  int64_t memory_used = 0;
  double device_seconds = 0;
  int64_t requests = 0;  // Under way.
  int64_t stored_bytes = 0;
};

// Apart from `teams`, all of it is about the caller's team.
struct PoolStatus {
  std::vector<DeviceStatus> devices;
  int64_t compilations = 0;   // Since the server started; cache hits do not count.
  int64_t memory_used = 0;    // Bytes held by tensors and by requests under way.
  double device_seconds = 0;  // Time spent running kernels.
  std::string team;
  std::vector<TeamStatus> teams;  // For an admin, every team. For others, none.
  int64_t stored_bytes = 0;       // Of the named tensors' files.
};

// A connection to a server. Copies share it, and it closes when they and its tensors are gone.
// Thread-safe. A failure has the gRPC status's code and message. A call that meets a full queue
// is tried again for up to 10 s. Its tensors outlive a dropped connection.
class Pool {
 public:
  // Connects to "host:port", "tls://host:port" or "unix:PATH"; by default, to TILEPOOL_ADDRESS.
  // With no address at all, starts a private tilepool-server, which ends with the connection or
  // with this process. A TILEPOOL_ADDRESS that is set but empty is an error.
  static absl::StatusOr<Pool> Connect(std::string_view address = {},
                                      const ConnectOptions& options = {});

  // Runs a formula that has one output. The result is a Tensor if it is kept or is a resident
  // input, and otherwise an Array.
  [[nodiscard]] absl::StatusOr<Value> Run(std::string_view formula, const Inputs& inputs = {},
                                          const RunOptions& options = {}) const;

  // The same, for any number of `options.outputs`.
  [[nodiscard]] absl::StatusOr<Results> RunAll(std::string_view formula, const Inputs& inputs,
                                               const RunOptions& options) const;

  // As RunAll, but returns at once, unless 256 requests or 64 MiB are under way already. A pool's
  // submitted requests take effect in order, and its later calls see them. The timeout counts from
  // when those before it are done. Destroying the pool's last copy waits for them.
  [[nodiscard]] absl::StatusOr<Future> Submit(std::string_view formula, const Inputs& inputs = {},
                                              const RunOptions& options = {}) const;

  // Compiles a formula now, and runs nothing. The options hold for every call of the function.
  [[nodiscard]] absl::StatusOr<Function> Compile(std::string_view formula,
                                                 const Inputs& inputs = {},
                                                 const RunOptions& options = {}) const;

  // Passes blocks to `receive` as tiles finish. They are disjoint, unordered, and provisional until
  // this returns OK. If `receive` returns an error, the request is cancelled and returns it too.
  [[nodiscard]] absl::Status Stream(std::string_view formula, const Inputs& inputs,
                                    const RunOptions& options,
                                    absl::FunctionRef<absl::Status(Block)> receive) const;

  // The plan that Run would follow. Nothing is uploaded, compiled or run.
  [[nodiscard]] absl::StatusOr<Plan> Explain(std::string_view formula, const Inputs& inputs = {},
                                             const RunOptions& options = {}) const;

  // The same, with each kernel's time over a few runs. No tensor changes.
  [[nodiscard]] absl::StatusOr<Plan> Profile(std::string_view formula, const Inputs& inputs = {},
                                             const RunOptions& options = {}) const;

  // Times other partitionings for up to `budget`, and returns the fastest plan. The team's later
  // runs of this formula use it, on the same kind of device and with similar shapes. Stated
  // partitionings stay as they are, and no tensor changes.
  [[nodiscard]] absl::StatusOr<Plan> Tune(std::string_view formula, const Inputs& inputs = {},
                                          const RunOptions& options = {},
                                          absl::Duration budget = absl::Seconds(30)) const;

  // Uploads an Array, or copies a Tensor on the server.
  [[nodiscard]] absl::StatusOr<Tensor> Put(const Value& value,
                                           const PutOptions& options = {}) const;

  // Uploads a checkpoint, a chunk at a time, and returns its tensors by their keys. `path` is a
  // .safetensors file, a sharded checkpoint's index or folder, or a .gguf file, whose quantised
  // tensors come as u8 rows of their blocks.
  [[nodiscard]] absl::StatusOr<std::map<std::string, Tensor>> Load(
      const std::filesystem::path& path, const LoadOptions& options = {}) const;

  // The team's tensor of that name.
  [[nodiscard]] absl::StatusOr<Tensor> Get(std::string_view name) const;

  // Stores what requests have written to these named tensors, all as one step.
  [[nodiscard]] absl::Status Save(const std::vector<std::string>& names) const;

  // Gives a named tensor the values that were last stored. Its handles and views see them.
  [[nodiscard]] absl::StatusOr<Tensor> Restore(std::string_view name) const;

  // The names of the team's tensors, in order.
  [[nodiscard]] absl::StatusOr<std::vector<std::string>> Names() const;

  // The server's devices and their use, once the tensors destroyed so far are freed.
  [[nodiscard]] absl::StatusOr<PoolStatus> Status() const;

 private:
  explicit Pool(std::shared_ptr<internal::Connection> connection);

  std::shared_ptr<internal::Connection> connection_;
  std::shared_ptr<internal::Pipeline> pipeline_;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_POOL_H_
