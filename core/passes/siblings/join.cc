#include "core/passes/siblings/join.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "core/ir/analysis/affine.h"
#include "core/ir/analysis/collisions.h"
#include "core/ir/analysis/contraction.h"
#include "core/ir/limits.h"
#include "core/ir/roots.h"
#include "core/passes/siblings/pairs.h"
#include "core/passes/siblings/points.h"
#include "core/passes/support/stored.h"
#include "core/passes/support/transplant.h"

namespace tilepool::siblings {
namespace {

// These bound a kernel's registers, and the time that it takes to compile.
constexpr int kMostStores = 12;
constexpr size_t kMostSums = 12;
constexpr size_t kMostSweeps = 8;
constexpr size_t kMostNodes = 256;

// What a statement that is one kernel reduces.
struct Reductions {
  static Reductions Of(const Statement& statement) {
    Reductions found;
    for (const NodeId id : NodesOf(statement)) {
      const Node& node = statement.graph[id];
      ++found.size;
      if (node.over == 0) continue;
      found.nodes.push_back(id);
      found.axes |= node.over;
      found.are_sweeps |= node.role == Role::kSweep;
      found.place |= node.op == Op::kPlace;
      found.fill_kernel |= node.op != Op::kReduce || node.role == Role::kDot;
    }
    found.keep_row = (found.axes & SetOf(statement.assignment.axes)) != 0;
    return found;
  }

  [[nodiscard]] bool StandAlone() const { return !nodes.empty() && !are_sweeps && !fill_kernel; }

  std::vector<NodeId> nodes;
  AxisSet axes = 0;
  bool are_sweeps = false;
  bool fill_kernel = false;  // Their family has room for no other reduction.
  bool place = false;        // They are a radix sort's places.
  bool keep_row = false;     // They run along result axes.
  size_t size = 0;           // Of the statement, in nodes.
};

bool MayJoin(const Statement& statement) {
  return statement.stated == nullptr && !statement.assignment.update &&
         std::ranges::count(statement.graph.axes(), 0, &GraphAxis::extent) == 0;
}

// Whether one result of `second` needs several of `first`, as in a chain of products.
bool ReducesResult(const Statement& first, const Statement& second, AxisSet reduced) {
  return std::ranges::any_of(NodesOf(second), [&](NodeId id) {
    const Node& node = second.graph[id];
    return node.IsRead() && node.index == first.assignment.tensor && (node.axes & reduced) != 0;
  });
}

// For the words of a radix sort's entries, which go to the same places.
std::optional<Statement> JoinPlaces(const Statement& first, const Statement& second) {
  const auto is_like = [](const GraphAxis& a, const GraphAxis& b) { return a.IsLike(b); };
  if (first.assignment.axes != second.assignment.axes || !first.siblings.empty() ||
      !std::ranges::equal(first.graph.axes(), second.graph.axes(), is_like))
    return std::nullopt;
  Statement joined = first;
  const auto copy = [&](const Statement& statement) {
    Transplant transplant(statement.graph, joined.graph);
    for (int axis = 0; axis < std::ssize(first.graph.axes()); ++axis) transplant.Pair(axis, axis);
    return transplant.Copy(statement.assignment, first.assignment.axes);
  };
  joined.assignment = copy(first);
  joined.siblings = {copy(second)};
  if (Reductions::Of(joined).nodes.size() != 1) return std::nullopt;
  joined.origin.Absorb(second.origin);
  return joined;
}

// For two statements that have the same points.
class Joiner {
 public:
  Joiner(Statement first, const Statement& second, absl::Span<const PlannedTensor> tensors)
      : joined_(std::move(first)), second_(second), tensors_(tensors) {}

  std::optional<Statement> Run() && {
    const std::vector<NodeId> firsts = NodesOf(joined_);
    Statement newcomer;
    if (!CopySecond(newcomer)) return std::nullopt;
    FindSharedReads(firsts, graph_.Reach(RootsOf(newcomer)));
    if (!Forward(newcomer)) return std::nullopt;
    for (const Assignment* store : AssignmentsOf(newcomer)) joined_.siblings.push_back(*store);
    if (!ChooseFamily() || HasHazard()) return std::nullopt;
    joined_.origin.Absorb(second_.origin);
    if (joined_.origin.why_stored.empty()) joined_.origin.why_stored = second_.origin.why_stored;
    return std::move(joined_);
  }

 private:
  // Gives `newcomer` the second statement's stores, with nodes of the first's graph.
  bool CopySecond(Statement& newcomer) {
    Transplant transplant(second_.graph, graph_);
    const AxisOrder points = PointAxesOf(joined_);
    const AxisOrder its_points = PointAxesOf(second_);
    AxisSet its_row = 0;
    for (size_t i = 0; i < points.size(); ++i) {
      transplant.Pair(its_points[i], points[i]);
      if (Has(of_second_.axes, its_points[i])) its_row |= Only(points[i]);
    }
    const bool both_reduce = of_first_.axes != 0 && of_second_.axes != 0;
    if (of_second_.keep_row) {
      if (std::popcount(its_row) != std::popcount(of_second_.axes) ||
          (both_reduce && its_row != of_first_.axes))
        return false;
    } else if (both_reduce) {
      const auto own = Members(of_first_.axes);
      const auto its = Members(of_second_.axes);
      if (of_first_.keep_row || own.size() != its.size()) return false;
      for (size_t i = 0; i < own.size(); ++i) {
        if (!graph_.axes()[own[i]].IsLike(second_.graph.axes()[its[i]])) return false;
        transplant.Pair(its[i], own[i]);
      }
    } else {
      if (std::ssize(graph_.axes()) + std::popcount(of_second_.axes) > kMostAxes) return false;
      transplant.PairWithNew(of_second_.axes);
    }
    newcomer.assignment = transplant.Copy(second_.assignment, joined_.assignment.axes);
    for (const Assignment& store : second_.siblings)
      newcomer.siblings.push_back(transplant.Copy(store, joined_.assignment.axes));
    return true;
  }

  void FindSharedReads(const std::vector<NodeId>& firsts, const std::vector<NodeId>& seconds) {
    const AxisSet points = graph_.Varying(SetOf(joined_.assignment.axes));
    for (const NodeId id : seconds) {
      if (!graph_[id].IsRead() || !std::ranges::binary_search(firsts, id)) continue;
      shares_operand_ |= (graph_[id].axes & of_first_.axes) != 0;
      shares_elements_ |=
          points != 0 && ((points | graph_.Varying(of_first_.axes)) & ~graph_[id].axes) == 0;
    }
  }

  // What `read` gives after `store`, if each point reads just what it wrote.
  std::optional<NodeId> ValueAfter(const Assignment& store, const Node& read) {
    if (read.index != store.tensor || !graph_.IsTrue(store.wanted) ||
        !std::equal(store.indices.begin(), store.indices.end(), read.operands.begin()) ||
        MayCollide(graph_, store)) {
      return std::nullopt;
    }
    const Dtype dtype = tensors_[store.tensor].type.dtype;
    const bool reads_bits = read.dtype != dtype;
    if (store.stores_bits) return reads_bits ? std::optional(store.value) : std::nullopt;
    if (!reads_bits) return AsStored(graph_, store.value, dtype);
    return graph_.Make({.op = Op::kEncode,
                        .dtype = dtype,
                        .operands = {graph_.Promote(store.value, Kind::kFloat)}});
  }

  // Puts the first statement's values where `newcomer` reads them. Fails if it reads other parts
  // of those tensors, or writes them.
  bool Forward(Statement& newcomer) {
    const auto stores = AssignmentsOf(joined_);
    const auto is_written = [&](int tensor) {
      return std::ranges::any_of(stores, [&](const Assignment* store) {
        return tensors_[store->tensor].storage == tensors_[tensor].storage;
      });
    };
    bool succeeds = !is_written(newcomer.assignment.tensor);
    std::vector<bool> is_fed(graph_.size());  // By the first statement.
    SetRoots(newcomer, Graph::Rewrite(graph_, RootsOf(newcomer), [&](NodeId id, Node node) {
               is_fed[id] = std::ranges::any_of(graph_[id].operands,
                                                [&](NodeId operand) { return is_fed[operand]; });
               feeds_terms_ |= is_fed[id] && node.over != 0;
               if (!node.IsRead() || !is_written(node.index)) return graph_.Make(std::move(node));
               is_fed[id] = feeds_ = true;
               for (const Assignment* store : stores) {
                 // Indices that have changed would be the same only by chance.
                 if (node.operands != graph_[id].operands) break;
                 if (const std::optional<NodeId> value = ValueAfter(*store, node)) return *value;
               }
               succeeds = false;
               return id;
             }));
    // A reduction can only be part of a value.
    for (const Assignment* store : AssignmentsOf(newcomer)) {
      succeeds &=
          !graph_[store->wanted].reduces &&
          std::ranges::none_of(store->indices, [&](NodeId id) { return graph_[id].reduces; });
    }
    return succeeds;
  }

  // Whether some family can do all the reductions, and the join pays.
  bool ChooseFamily() {
    const Reductions all = Reductions::Of(joined_);
    if (of_first_.nodes.empty() || of_second_.nodes.empty()) {
      if (feeds_terms_ && !all.keep_row) return false;
      return feeds_ || (shares_elements_ && (all.nodes.empty() || all.keep_row));
    }
    if (all.fill_kernel) return false;
    if (!all.are_sweeps && !feeds_terms_ && shares_operand_ && AreSiblingSums(all.nodes))
      return true;
    if (all.nodes.size() > kMostSweeps || !(shares_elements_ || (feeds_ && all.keep_row)))
      return false;
    if (!std::ranges::all_of(all.nodes, [&](NodeId id) { return CanSweep(Node(graph_[id])); }))
      return false;
    RewriteNodes(joined_, [&](NodeId, Node node) {
      if (node.op == Op::kReduce) node.role = Role::kSweep;
      return graph_.Make(std::move(node));
    });
    return true;
  }

  [[nodiscard]] bool AreSiblingSums(const std::vector<NodeId>& sums) const {
    const AxisSet points = SetOf(joined_.assignment.axes);
    // Weights that are decoded have a loop of their own, and a division would make a gather.
    const auto is_plain = [&](NodeId id) {
      const Node& node = graph_[id];
      return node.IsRead() ? BitsOf(node.dtype) > 8
                           : !Division::Of(graph_, node) || (node.axes & points) == 0;
    };
    return sums.size() <= kMostSums && std::ranges::all_of(sums, [&](NodeId id) {
             const Node& sum = graph_[id];
             return sum.monoid() == Monoid::kSum && sum.kind == Kind::kFloat &&
                    sum.operands[1] == graph_[sums[0]].operands[1] &&
                    std::ranges::all_of(graph_.Reach({id}), is_plain);
           });
  }

  // A product has better kernels, and so has a sum whose condition may shorten its walk.
  bool CanSweep(const Node& reduction) {
    if (reduction.role == Role::kSweep) return true;
    return graph_.IsTrue(reduction.operands[1]) && OwnAxesOf(graph_, reduction)[0] == 0;
  }

  // Whether a point may read what another one writes.
  [[nodiscard]] bool HasHazard() const {
    const std::vector<NodeId> roots = RootsOf(joined_);
    const std::vector<NodeId> nodes = graph_.Reach(roots);
    return std::ranges::any_of(AssignmentsOf(joined_), [&](const Assignment* store) {
      const auto touches = [&](NodeId id) {
        return graph_[id].IsRead() &&
               tensors_[graph_[id].index].storage == tensors_[store->tensor].storage;
      };
      if (std::ranges::none_of(nodes, touches)) return false;
      const bool collides = MayCollide(graph_, *store);
      return std::ranges::any_of(roots, [&](NodeId root) {
        return ReadsWhatOthersWrite(graph_, root, *store, collides, tensors_);
      });
    });
  }

  Statement joined_;
  const Statement& second_;
  absl::Span<const PlannedTensor> tensors_;
  Graph& graph_ = joined_.graph;
  const Reductions of_first_ = Reductions::Of(joined_);
  const Reductions of_second_ = Reductions::Of(second_);

  // What the second has in common with the first.
  bool shares_operand_ = false;   // A read in the terms of its reductions,
  bool shares_elements_ = false;  // or one that has an element for each point and term.
  bool feeds_ = false;            // It reads a result,
  bool feeds_terms_ = false;      // and does so in a reduction.
};

}  // namespace

std::optional<Statement> Join(const Statement& first, const Statement& second,
                              absl::Span<const PlannedTensor> tensors) {
  if (!MayJoin(first) || !MayJoin(second) || first.graph.real() != second.graph.real() ||
      std::ssize(first.siblings) + 2 > kMostStores) {
    return std::nullopt;
  }
  const Reductions of_first = Reductions::Of(first);
  const Reductions of_second = Reductions::Of(second);
  if (of_first.size + of_second.size > kMostNodes) return std::nullopt;
  if (of_first.place && of_second.place) return JoinPlaces(first, second);
  if (of_first.fill_kernel && of_second.fill_kernel) return JoinPairwise(first, second);
  if (!of_first.keep_row && !of_second.keep_row && ReducesResult(first, second, of_second.axes))
    return std::nullopt;
  if (HaveSamePoints(first, second)) return Joiner(first, second, tensors).Run();
  if (!of_first.StandAlone() || !of_second.StandAlone()) return std::nullopt;
  auto alike = WithSamePoints(first, second, kMostStores);
  return alike ? Joiner(std::move(alike->first), alike->second, tensors).Run() : std::nullopt;
}

}  // namespace tilepool::siblings
