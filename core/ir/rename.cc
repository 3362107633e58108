#include "core/ir/rename.h"

#include <utility>

namespace tilepool {

NodeId RenameAxis(Graph& graph, NodeId root, int from, int to) {
  return Graph::Rewrite(graph, {root}, [&](NodeId, Node node) {
    if (node.op == Op::kAxis && node.index == from) node.index = to;
    if (Has(node.over, from)) node.over ^= Only(from) | Only(to);
    return graph.Make(std::move(node));
  })[0];
}

}  // namespace tilepool
