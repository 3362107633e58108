#include "core/passes/order/isolate.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "core/ir/limits.h"
#include "core/passes/order/entries.h"
#include "core/passes/order/expand.h"
#include "core/passes/rewrite/labels.h"
#include "core/passes/support/hoist.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Each rank that is chosen takes passes of its own, so more than these are read from a sorted row.
constexpr double kMostChosenRanks = 4;
constexpr int64_t kLongestNarrowRow = int64_t{1} << 30;  // Whose tags have 32 bits.

class OrderIsolator {
 public:
  OrderIsolator(Hoister& hoister, const Node& order)
      : hoister_(hoister),
        graph_(hoister.owner().graph),
        order_(order),
        axis_(std::countr_zero(order.over)),
        length_(graph_.axes()[axis_].extent),
        rank_(graph_[order.operands[2]]),
        rows_((graph_[order.operands[0]].axes | graph_[order.operands[1]].axes) & ~order.over),
        count_(std::min(rank_.range.high, length_ - 1) + 1),
        format_(graph_, order, count_ > length_ / 8) {}

  absl::StatusOr<NodeId> Run() {
    const Expression none(graph_, graph_.Integer(-1));
    Entry entry{.key = none, .tag = none};
    if (count_ > 0 && graph_.Volume(rows_ | rank_.axes) > 0) {
      ASSIGN_OR_RETURN(entry, Store());
    } else if ((NamedAxes() & ~SetOf(hoister_.owner().assignment.axes)) != 0) {
      hoister_.owner().stated = nullptr;  // It is for a kernel that has nothing to do.
    }
    return order_.op == Op::kSort ? format_.ValueOf(graph_, entry.key, entry.tag)
                                  : (entry.tag >> 1).id();
  }

 private:
  [[nodiscard]] AxisSet NamedAxes() const { return Labels(hoister_.owner().stated).Among(graph_); }

  // Whether to find each rank by itself, which takes linear time.
  [[nodiscard]] bool ChoosesRanks() const {
    return length_ > kLongestSortedRow && count_ > kMostLeadingRanks / 8 &&
           !Has(rank_.axes, axis_) &&
           graph_.TypicalVolume(rank_.axes & ~rows_) <= kMostChosenRanks &&
           graph_[order_.operands[0]].op != Op::kAxis;
  }

  // Adds the statement, and returns the entry that the owner reads from its result.
  absl::StatusOr<Entry> Store() {
    const bool chooses = ChoosesRanks();
    // A partitioning may name an axis of one point, which nothing reads any more.
    AxisSet single = NamedAxes() & SetOf(hoister_.owner().assignment.axes) & ~order_.over;
    for (const int axis : Members(single))
      single &= graph_.axes()[axis].extent == 1 ? single : ~Only(axis);
    const AxisOrder rows = hoister_.InOrder(rows_ | single | (chooses ? rank_.axes : 0));
    if (std::ssize(graph_.axes()) > kMostAxes - kAxesToOrder || rows.size() + 2 > kMostDimensions) {
      return Invalid(
          "a statement that sorts may have %d axes, and what it sorts may vary along %d others",
          kMostAxes - kAxesToOrder, kMostDimensions - 2);
    }
    std::array<NodeId, 3> roots = {order_.operands[0], order_.operands[1],
                                   chooses ? order_.operands[2] : graph_.Integer(0)};
    Statement sorter = hoister_.Start(absl::MakeSpan(roots));
    Graph& graph = sorter.graph;
    const NodeId key = format_.KeyOf(graph, roots[0]).id();
    const bool is_narrow =
        graph[key].range.Within(Range::Of(Dtype::kI32)) && length_ <= kLongestNarrowRow;
    AxisOrder axes = rows;
    if (!is_narrow)
      axes.push_back(
          graph.AddAxisLike({.label = Axis("word of an entry"), .extent = 2}).value_or(0));
    const NodeId word = is_narrow ? graph.Integer(0) : graph.Coordinate(axes.back());
    if (!chooses) axes.push_back(RankAxisIn(graph));
    const NodeId entries =
        graph.Make({.op = Op::kEntry,
                    .index = static_cast<int>(chooses ? Ranks::kChosen : Ranks::kLeading),
                    .over = order_.over,
                    .operands = {key, roots[1], format_.TagOf(graph, roots[0], axis_).id(), word,
                                 chooses ? roots[2] : graph.Coordinate(axes.back())}});
    TakePartitioning(sorter, SetOf(axes));
    ASSIGN_OR_RETURN(const int tensor,
                     hoister_.Finish(std::move(sorter), "order", axes, entries, Dtype::kI64));

    const auto read = [&](int number) {
      Operands indices;
      for (const int axis : rows) indices.push_back(graph_.Coordinate(axis));
      if (!is_narrow) indices.push_back(graph_.Integer(number));
      if (!chooses) indices.push_back(order_.operands[2]);
      return Expression(graph_, graph_.Read(tensor, Dtype::kI64, indices, graph_.Integer(-1)));
    };
    return is_narrow ? Entry::InWord(graph_, read(0)) : Entry{.key = read(0), .tag = read(1)};
  }

  // It has at least two points, so that its coordinate is no constant.
  int RankAxisIn(Graph& graph) const {
    if (rank_.op == Op::kAxis && !Has(rows_ | order_.over, rank_.index)) {
      const int64_t ranks = graph.axes()[rank_.index].extent;
      if (ranks >= 2 && (ranks == count_ || ranks <= kMostLeadingRanks)) return rank_.index;
    }
    const GraphAxis sorted = graph.axes()[axis_];
    const Variation of_part = rank_.dynamic ? Variation::kOpen : Variation::kStatic;
    return graph
        .AddAxisLike({.label = Axis("rank of " + sorted.label.name()),
                      .extent = std::max<int64_t>(count_, 2),
                      .variation = count_ == length_ ? sorted.variation : of_part})
        .value_or(0);
  }

  // A stated partitioning is for the sort if that has the axes it names, and it gives each row to
  // one tile.
  void TakePartitioning(Statement& sorter, AxisSet results) {
    const Cuts*& stated = hoister_.owner().stated;
    if (stated == nullptr) return;
    const Labels labels(stated);
    const AxisSet inner = SetOf(hoister_.owner().assignment.axes) & ~results & ~order_.over;
    const bool tiles_row = !stated->levels.empty() && stated->levels[0].takers == Takers::kCubes &&
                           Find(stated->levels[0].edges, graph_.axes()[axis_].label);
    if (labels.AreAllIn(sorter.graph) && (labels.Among(sorter.graph) & inner) == 0 && !tiles_row)
      sorter.stated = std::exchange(stated, nullptr);
  }

  Hoister& hoister_;
  Graph& graph_;  // The owner's.
  const Node& order_;
  const int axis_;
  const int64_t length_;
  const Node rank_;
  const AxisSet rows_;
  const int64_t count_;  // Of the leading entries that may be read.
  const KeyFormat format_;
};

}  // namespace

absl::Status IsolateOrders(ProgramIr& program, const PassContext& context) {
  return Hoister::ForEach(
      program, context, &Node::IsOrder,
      [](Hoister& hoister, const Node& order) { return OrderIsolator(hoister, order).Run(); });
}

}  // namespace tilepool
