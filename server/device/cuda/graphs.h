// Replays runs of kernels that keep coming, as CUDA graphs. A graph holds its kernels' parameters,
// tensor maps included, so a run then takes one call to the driver and one for each kernel that
// has changed.

#ifndef SERVER_DEVICE_CUDA_GRAPHS_H_
#define SERVER_DEVICE_CUDA_GRAPHS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/lru_map.h"
#include "server/device/cuda/context.h"
#include "server/device/cuda/kernel_call.h"

namespace tilepool {

// Not thread-safe.
class Graphs {
 public:
  // Fewer are as quick to launch one by one.
  static constexpr size_t kLeastCalls = 8;

  explicit Graphs(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  // The graph that makes `calls`, until the next use of this. It is null unless they are much the
  // same as the last run of the same functions, since changing a graph keeps the GPU waiting.
  absl::StatusOr<CUgraphExec> For(absl::Span<KernelCall> calls);

 private:
  static constexpr int64_t kMostNodes = 1 << 14;

  struct Run {
    std::vector<KernelCall> last;
    Owned<CUgraph> graph;  // Its nodes name those of `replay`.
    Owned<CUgraphExec> replay;
    std::vector<CUgraphNode> nodes;
    std::vector<bool> is_stale;  // By node: whether it differs from `last`.
  };

  absl::Status Build(Run& run) const;
  absl::Status Refresh(Run& run) const;

  const std::shared_ptr<const Context> context_;
  LruMap<Run> runs_{kMostNodes};
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_GRAPHS_H_
