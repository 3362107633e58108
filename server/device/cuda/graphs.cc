#include "server/device/cuda/graphs.h"

#include <string>
#include <utility>

#include "core/status.h"

namespace tilepool {
namespace {

absl::StatusOr<CUDA_KERNEL_NODE_PARAMS> NodeOf(const Driver& driver, KernelCall& call,
                                               KernelParameters& parameters) {
  RETURN_IF_ERROR(parameters.Take(driver, call));
  return CUDA_KERNEL_NODE_PARAMS{.func = call.function,
                                 .gridDimX = call.grid,
                                 .gridDimY = 1,
                                 .gridDimZ = 1,
                                 .blockDimX = call.threads,
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .sharedMemBytes = call.shared_bytes,
                                 .kernelParams = parameters.pointers()};
}

// A run keeps its functions loaded, so no others can have their handles.
std::string KeyOf(absl::Span<const KernelCall> calls) {
  std::string key;
  for (const KernelCall& call : calls)
    key.append(reinterpret_cast<const char*>(&call.function), sizeof(CUfunction));
  return key;
}

}  // namespace

absl::StatusOr<CUgraphExec> Graphs::For(absl::Span<KernelCall> calls) {
  std::string key = KeyOf(calls);
  Run* run = runs_.Find(key);
  if (run == nullptr) {
    runs_.Insert(
        std::move(key),
        {.last = {calls.begin(), calls.end()}, .is_stale = std::vector<bool>(calls.size())},
        std::ssize(calls));
    return nullptr;
  }
  size_t changes = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].IsSameAs(run->last[i])) continue;
    run->last[i] = calls[i];
    run->is_stale[i] = true;
    ++changes;
  }
  if (changes > calls.size() / 4) return nullptr;
  const absl::Status status = run->replay ? Refresh(*run) : Build(*run);
  // A graph takes some of the device's memory, and the calls can do without.
  if (absl::IsResourceExhausted(status)) return nullptr;
  RETURN_IF_ERROR(status);
  return run->replay.get();
}

absl::Status Graphs::Build(Run& run) const {
  const Driver& driver = context_->driver();
  CUgraph graph = nullptr;
  RETURN_IF_ERROR(driver.cuGraphCreate(&graph, 0));
  run.graph = context_->Own(graph, driver.cuGraphDestroy);
  run.nodes.assign(run.last.size(), nullptr);
  KernelParameters parameters;
  for (size_t i = 0; i < run.last.size(); ++i) {
    ASSIGN_OR_RETURN(const CUDA_KERNEL_NODE_PARAMS node, NodeOf(driver, run.last[i], parameters));
    RETURN_IF_ERROR(driver.cuGraphAddKernelNode(&run.nodes[i], graph, nullptr, 0, &node));
    if (i == 0) continue;
    CUgraphEdgeData edge = {};
    if (run.last[i].may_start_early)
      edge = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
              .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    RETURN_IF_ERROR(
        driver.cuGraphAddDependencies(graph, &run.nodes[i - 1], &run.nodes[i], &edge, 1));
  }
  CUgraphExec replay = nullptr;
  RETURN_IF_ERROR(driver.cuGraphInstantiate(&replay, graph, 0));
  run.replay = context_->Own(replay, driver.cuGraphExecDestroy);
  run.is_stale.assign(run.last.size(), false);
  return absl::OkStatus();
}

absl::Status Graphs::Refresh(Run& run) const {
  const Driver& driver = context_->driver();
  KernelParameters parameters;
  for (size_t i = 0; i < run.last.size(); ++i) {
    if (!run.is_stale[i]) continue;
    ASSIGN_OR_RETURN(const CUDA_KERNEL_NODE_PARAMS node, NodeOf(driver, run.last[i], parameters));
    RETURN_IF_ERROR(driver.cuGraphExecKernelNodeSetParams(run.replay.get(), run.nodes[i], &node));
    run.is_stale[i] = false;
  }
  return absl::OkStatus();
}

}  // namespace tilepool
