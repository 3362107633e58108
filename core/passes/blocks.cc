#include "core/passes/blocks.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/ir/analysis/accesses.h"
#include "core/ir/expression.h"
#include "core/ir/roots.h"
#include "core/passes/support/transplant.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr int64_t kMostWholeBytes = int64_t{64} << 20;
// A block is larger than the target asks beside large operands, which every block reads again.
constexpr int64_t kOperandsPerBlock = 4;
constexpr int64_t kEdgeMultiple = 32;
constexpr size_t kLongestLoop = 64;  // In statements, with those that lie among its own.

int64_t BytesIn(const PlannedTensor& tensor) {
  return BytesOf(tensor.type.dtype, tensor.type.layout.ElementCount());
}

std::vector<NodeId> ReductionsOf(const Statement& statement) {
  std::vector<NodeId> nodes = NodesOf(statement);
  std::erase_if(nodes, [&](NodeId id) { return statement.graph[id].over == 0; });
  return nodes;
}

// The statements of one loop.
struct Group {
  struct Member {
    size_t position;
    int axis;  // That is cut.
  };

  std::vector<Member> members;
  absl::flat_hash_map<int, int> dimensions;  // That is cut, of each tensor that they write.
  absl::flat_hash_map<int, int> unread;  // How many readers of each such tensor are not members.
  bool reduces_rows = false;             // The last member's reduction runs along its axis.
  BlockLoop loop;
};

class Blocker {
 public:
  Blocker(ProgramIr& program, int64_t block_bytes)
      : program_(program), block_bytes_(block_bytes), usage_(UsageOf(program)) {}

  absl::Status Run(const PassContext& context) {
    for (size_t position = 0; position < statements_.size();) {
      RETURN_IF_ERROR(context.still_wanted());
      const std::optional<Group> group = BestGroupFrom(position);
      if (!group) {
        done_.push_back(std::move(statements_[position++]));
        continue;
      }
      RETURN_IF_ERROR(Emit(*group));
      position = group->members.back().position + 1;
    }
    statements_ = std::move(done_);
    return absl::OkStatus();
  }

 private:
  [[nodiscard]] bool IsLarge(int tensor) const {
    return usage_[tensor].IsTemporary() && BytesIn(program_.tensors[tensor]) > kMostWholeBytes;
  }

  // Along the outermost axis that gives small enough blocks, or else the one that comes nearest.
  [[nodiscard]] std::optional<Group> BestGroupFrom(size_t position) const {
    const Assignment& first = statements_[position].assignment;
    if (!IsLarge(first.tensor)) return std::nullopt;
    std::optional<Group> best;
    for (const int axis : first.axes) {
      std::optional<Group> group = GroupAlong(position, axis);
      if (!group) continue;
      ChooseEdge(*group);
      if (group->loop.blocks() < 3) continue;
      if (group->loop.edge > 1)
        return best && best->loop.blocks() * 2 > group->loop.blocks() ? best : group;
      if (!best || group->loop.blocks() > best->loop.blocks()) best = std::move(group);
    }
    return best;
  }

  // The longest group from `position` on that has all the readers of its first tensor. It stops
  // where no large temporary has a reader left.
  [[nodiscard]] std::optional<Group> GroupAlong(size_t position, int axis) const {
    Group group{.loop = {.extent = statements_[position].graph.axes()[axis].extent}};
    if (group.loop.extent < 2 || !Admit(group, position, axis)) return std::nullopt;
    const int first = statements_[position].assignment.tensor;
    absl::flat_hash_set<int> storages_read;
    std::optional<Group> found;
    const size_t end = std::min(position + kLongestLoop, statements_.size());
    for (size_t next = position + 1; next < end && !group.reduces_rows; ++next) {
      for (const int tensor : ReadsOf(statements_[group.members.back().position]))
        storages_read.insert(program_.tensors[tensor].storage);
      const Statement& statement = statements_[next];
      const auto is_made = [&](int tensor) { return group.dimensions.contains(tensor); };
      if (std::ranges::none_of(ReadsOf(statement), is_made)) {
        // It will run before the loop.
        const auto disturbs = [&](const Assignment* write) {
          return storages_read.contains(program_.tensors[write->tensor].storage);
        };
        if (std::ranges::any_of(AssignmentsOf(statement), disturbs)) break;
        continue;
      }
      const std::optional<int> rows = RowAxisOf(statement, group);
      if (!rows || !Admit(group, next, *rows)) break;
      if (group.unread.at(first) == 0) found = group;
      const auto is_open = [&](const auto& entry) {
        return entry.second > 0 && IsLarge(entry.first);
      };
      if (std::ranges::none_of(group.unread, is_open)) break;
    }
    return found;
  }

  // The axis that is the whole of its index into each cut dimension.
  static std::optional<int> RowAxisOf(const Statement& statement, const Group& group) {
    const Graph& graph = statement.graph;
    std::optional<int> rows;
    for (const NodeId id : NodesOf(statement)) {
      const auto dimension =
          graph[id].IsRead() ? group.dimensions.find(graph[id].index) : group.dimensions.end();
      if (dimension == group.dimensions.end()) continue;
      const Node& index = graph[graph[id].operands[dimension->second]];
      if (index.op != Op::kAxis || rows.value_or(index.index) != index.index ||
          graph.axes()[index.index].extent != group.loop.extent)
        return std::nullopt;
      rows = index.index;
    }
    return rows;
  }

  bool Admit(Group& group, size_t position, int axis) const {
    const Statement& statement = statements_[position];
    const Graph& graph = statement.graph;
    const std::vector<NodeId> reductions = ReductionsOf(statement);
    if (statement.stated != nullptr) return false;
    if (std::ranges::any_of(reductions, [&](NodeId id) { return Has(graph[id].over, axis); })) {
      if (group.members.empty() || reductions.size() > 1 ||
          !CanKeepRows(statement, graph[reductions[0]], axis))
        return false;
      group.reduces_rows = true;
    } else {
      for (const Assignment* store : AssignmentsOf(statement)) {
        const auto is_row = [&](NodeId id) {
          return graph[id].op == Op::kAxis && graph[id].index == axis;
        };
        const auto dimension =
            static_cast<int>(std::ranges::find_if(store->indices, is_row) - store->indices.begin());
        // Where two blocks overlap, it will write the same values twice.
        if (!usage_[store->tensor].IsWrittenOnce() || store->update ||
            std::cmp_equal(dimension, store->indices.size()) ||
            program_.tensors[store->tensor].type.layout.shape()[dimension] != group.loop.extent) {
          return false;
        }
        group.dimensions[store->tensor] = dimension;
        group.unread[store->tensor] = usage_[store->tensor].readers;
      }
    }
    for (const int tensor : ReadsOf(statement)) {
      if (group.unread.contains(tensor)) --group.unread[tensor];
    }
    group.members.push_back({.position = position, .axis = axis});
    return true;
  }

  // Whether `reduction` can store a small total for each point of `axis`, and combine those later.
  static bool CanKeepRows(const Statement& statement, const Node& reduction, int axis) {
    const Graph& graph = statement.graph;
    const AxisSet kept = reduction.axes | Only(axis);
    return reduction.op == Op::kReduce && reduction.role == Role::kAlone &&
           reduction.monoid() <= Monoid::kMin && graph.IsTrue(reduction.operands[1]) &&
           std::popcount(kept) <= kMostDimensions &&
           graph.Volume(kept) * sizeof(double) <= kMostWholeBytes;
  }

  [[nodiscard]] bool IsBlocked(const Group& group, int tensor) const {
    const auto unread = group.unread.find(tensor);
    return unread != group.unread.end() && unread->second == 0 && usage_[tensor].IsTemporary();
  }

  void ChooseEdge(Group& group) const {
    int64_t largest = 0;
    for (const auto& [tensor, dimension] : group.dimensions) {
      if (IsBlocked(group, tensor)) largest = std::max(largest, BytesIn(program_.tensors[tensor]));
    }
    int64_t budget = block_bytes_;
    for (const auto& [position, axis] : group.members) {
      const Graph& graph = statements_[position].graph;
      for (const NodeId id : NodesOf(statements_[position])) {
        if (graph[id].IsRead() && !Has(graph[id].axes, axis))
          budget = std::max(budget, BytesIn(program_.tensors[graph[id].index]) / kOperandsPerBlock);
      }
    }
    const int64_t extent = group.loop.extent;
    const int64_t edge = CeilDivide(extent, std::max<int64_t>(CeilDivide(largest, budget), 1));
    group.loop.edge = edge > kEdgeMultiple ? std::min(RoundUp(edge, kEdgeMultiple), extent) : edge;
  }

  absl::Status Emit(Group group) {
    auto member = group.members.begin();
    for (size_t position = member->position; member != group.members.end(); ++position) {
      if (position == member->position) {
        ++member;
      } else {
        done_.push_back(std::move(statements_[position]));
      }
    }
    std::optional<Statement> after;
    if (const auto [position, axis] = group.members.back(); group.reduces_rows) {
      after = std::move(statements_[position]);
      ASSIGN_OR_RETURN(statements_[position], KeepRows(*after, axis));
    }
    for (const auto& [position, axis] : group.members)
      done_.push_back(OneBlockOf(statements_[position], axis, group));
    done_.back().loop = {.extent = group.loop.extent, .edge = group.loop.edge, .closes = true};
    if (after) done_.push_back(*std::move(after));

    for (const auto& [id, dimension] : group.dimensions) {
      if (!IsBlocked(group, id)) continue;
      PlannedTensor& tensor = program_.tensors[id];
      Sizes shape = tensor.type.layout.shape();
      shape[dimension] = group.loop.edge;
      ASSIGN_OR_RETURN(tensor.type.layout, Layout::Dense(shape));
      tensor.is_block = true;
    }
    return absl::OkStatus();
  }

  // Returns a statement that stores the reduction's total for each point of `axis`, and leaves
  // `statement` to combine those.
  absl::StatusOr<Statement> KeepRows(Statement& statement, int axis) {
    Graph& graph = statement.graph;
    const NodeId whole = ReductionsOf(statement)[0];
    const Node reduction = graph[whole];
    const NodeId always = graph.Condition(true);
    const AxisSet rest = reduction.over & ~Only(axis);
    Assignment rows{
        .axes = {axis},
        .value = rest == 0 ? reduction.operands[0]
                           : graph.Reduce(reduction.monoid(), reduction.operands[0], always, rest),
        .wanted = always,
        .creates = true};
    for (const int other : Members(reduction.axes)) rows.axes.push_back(other);
    for (const int each : rows.axes) rows.indices.push_back(graph.Coordinate(each));
    const Dtype dtype = reduction.kind == Kind::kFloat ? graph.real() : Dtype::kI64;
    const std::string name =
        absl::StrFormat("(rows of %s)", program_.tensors[statement.assignment.tensor].name);
    ASSIGN_OR_RETURN(PlannedTensor tensor, TensorOver(graph, rows.axes, name, dtype));
    rows.tensor = program_.Add(std::move(tensor));

    const NodeId combined = graph.Reduce(
        reduction.monoid(), graph.Read(rows.tensor, dtype, rows.indices), always, Only(axis));
    RewriteNodes(statement, [&](NodeId id, Node node) {
      return id == whole ? combined : graph.Make(std::move(node));
    });
    Statement each = StatementOf(graph, rows);
    each.origin.lines = statement.origin.lines;
    return each;
  }

  [[nodiscard]] Statement OneBlockOf(const Statement& statement, int axis,
                                     const Group& group) const {
    std::vector<GraphAxis> axes = statement.graph.axes();
    axes[axis].extent = group.loop.edge;
    Statement block = statement;
    Graph& graph = block.graph = Graph(axes, statement.graph.real());
    Transplant transplant(statement.graph, graph);
    for (int other = 0; std::cmp_less(other, axes.size()); ++other) {
      if (other != axis) transplant.Pair(other, other);
    }
    const Expression start(
        graph, graph.Make({.op = Op::kBlockStart, .bits = group.loop.extent - group.loop.edge}));
    const NodeId within = graph.Coordinate(axis);
    transplant.Bind(axis, (start + Expression(graph, within)).id());
    SetRoots(block, transplant.Copy(RootsOf(statement)));

    RewriteNodes(block, [&](NodeId, Node node) {
      if (node.IsRead() && IsBlocked(group, node.index))
        node.operands[group.dimensions.at(node.index)] = within;
      return graph.Make(std::move(node));
    });
    for (Assignment* store : AssignmentsOf(block)) {
      store->creates &= IsBlocked(group, store->tensor);
      if (IsBlocked(group, store->tensor))
        store->indices[group.dimensions.at(store->tensor)] = within;
    }
    block.loop = group.loop;
    block.origin.notes.push_back(absl::StrFormat("it runs %d times, for %d points of %v at a time",
                                                 group.loop.blocks(), group.loop.edge,
                                                 axes[axis].label));
    return block;
  }

  ProgramIr& program_;
  const int64_t block_bytes_;
  std::vector<Statement>& statements_ = program_.statements;
  const std::vector<Usage> usage_;
  std::vector<Statement> done_;
};

}  // namespace

absl::Status RunInBlocks(ProgramIr& program, const PassContext& context) {
  return Blocker(program, context.block_bytes).Run(context);
}

}  // namespace tilepool
