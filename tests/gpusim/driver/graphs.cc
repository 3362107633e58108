// The driver's calls about graphs. Only a chain of kernels is simulated.

#include <algorithm>
#include <utility>

#include "tests/gpusim/driver/modules.h"

namespace gpusim {
namespace {

struct GraphNode {
  Launch launch;
  CUgraphNode before = nullptr;
};

struct Graph {
  std::vector<CUgraphNode> nodes;
};

struct Replay {
  Context* context;
  std::vector<CUgraphNode> nodes;
  std::vector<Launch> launches;
};

using GraphNodes = Handles<CUgraphNode, GraphNode>;
using Graphs = Handles<CUgraph, Graph>;
using Replays = Handles<CUgraphExec, Replay>;

Launch LaunchOf(const CUDA_KERNEL_NODE_PARAMS& node) {
  return MakeLaunch({node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY,
                     node.blockDimZ, node.sharedMemBytes, nullptr, nullptr, 0},
                    node.func, node.kernelParams, node.extra);
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "the flags must be 0");
    *graph = Graphs::Add(std::make_shared<Graph>());
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return Call(__func__, [&] {
    for (CUgraphNode node : Graphs::Get(graph)->nodes) GraphNodes::Remove(node);
    Graphs::Remove(graph);
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return Call(__func__, [&] {
    Require(count <= 1, "only a chain is simulated");
    *node = GraphNodes::Add(
        std::make_shared<GraphNode>(LaunchOf(*parameters), count > 0 ? *before : nullptr));
    Graphs::Get(graph)->nodes.push_back(*node);
  });
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* edges, size_t count) {
  return Call(__func__, [&] {
    Graphs::Get(graph);
    for (size_t i = 0; i < count; ++i) {
      GraphNode& node = *GraphNodes::Get(to[i]);
      Require(std::exchange(node.before, from[i]) == nullptr, "only a chain is simulated");
      const CUgraphEdgeData edge = edges ? edges[i] : CUgraphEdgeData{};
      node.launch.starts_early = edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
      Require(edge.to_port == 0 &&
                  edge.from_port ==
                      (node.launch.starts_early ? CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC : 0),
              "the edge's ports do not suit its type");
    }
  });
}

// NOLINTNEXTLINE(google-runtime-int): the type is cuda.h's.
CUresult cuGraphInstantiate(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "no flag is simulated");
    auto replay = std::make_shared<Replay>(&Current(), Graphs::Get(graph)->nodes);
    for (CUgraphNode before = nullptr; CUgraphNode node : replay->nodes) {
      Require(GraphNodes::Get(node)->before == std::exchange(before, node),
              "each node must follow the one that was added before it");
      replay->launches.push_back(GraphNodes::Get(node)->launch);
    }
    *handle = Replays::Add(std::move(replay));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return Call(__func__, [&] { Replays::Remove(handle); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return Call(__func__, [&] {
    Replay& replay = *Replays::Get(handle);
    const auto found = std::ranges::find(replay.nodes, node);
    Require(found != replay.nodes.end(), "the node is another graph's");
    Launch& launch = replay.launches[found - replay.nodes.begin()];
    launch = LaunchOf(*parameters);
    launch.starts_early = GraphNodes::Get(node)->launch.starts_early;
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return Call(__func__, [&] {
    const Replay& replay = *Replays::Get(handle);
    Stream& stream = StreamOf(stream_handle);
    if (replay.context != &stream.context)
      Fail(CUDA_ERROR_INVALID_HANDLE, "the graph is another context's");
    for (const Launch& launch : replay.launches) Enqueue(stream, launch);
  });
}

}  // extern "C"

}  // namespace gpusim
