#include "core/passes/scatter_add.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"
#include "core/ir/analysis/collisions.h"
#include "core/ir/expression.h"
#include "core/passes/support/stored.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Going through this many elements costs less than the two kernels that elect owners.
constexpr int64_t kSmallTensor = int64_t{1} << 16;

// The size of one dimension of a temporary.
struct Length {
  int64_t size = 1;
  Variation variation = Variation::kStatic;

  void Multiply(int64_t factor, Variation its_variation) {
    size = SaturatingMultiply(size, factor);
    variation = std::max(variation, its_variation);
  }
};

int64_t PointsOf(const Statement& statement) {
  int64_t points = 1;
  for (const int axis : statement.assignment.axes)
    points = SaturatingMultiply(points, statement.graph.axes()[axis].extent);
  return points;
}

bool NeedsSums(const Statement& statement, Dtype dtype) {
  const Assignment& write = statement.assignment;
  // A bool forgets how much it was given, which matters only if some may be taken away again.
  const bool rounds = KindOf(dtype) == Kind::kFloat ||
                      (dtype == Dtype::kBool && statement.graph[write.value].range.low < 0);
  return write.update == Op::kAdd && rounds && PointsOf(statement) > 0 &&
         MayCollide(statement.graph, write);
}

class ScatterAdd {
 public:
  ScatterAdd(Statement statement, std::vector<PlannedTensor>& tensors)
      : main_(std::move(statement)),
        write_(main_.assignment),
        tensors_(tensors),
        target_(tensors[write_.tensor]),
        sum_type_(target_.type.dtype == Dtype::kBool ? Dtype::kI64 : Dtype::kF64),
        has_pairs_(target_.type.dtype == Dtype::kF64) {}

  absl::StatusOr<Expansion> Run() && {
    const int64_t elements = target_.type.layout.ElementCount();
    const bool is_dense = elements <= kSmallTensor || elements / 2 <= PointsOf(main_);
    RETURN_IF_ERROR(is_dense ? SumByElement() : SumByOwner());
    return std::move(expansion_);
  }

 private:
  absl::Status SumByElement() {
    std::vector<Length> lengths(target_.type.layout.rank());
    for (size_t d = 0; d < lengths.size(); ++d)
      lengths[d] = {.size = target_.type.layout.shape()[d], .variation = target_.variations[d]};
    RETURN_IF_ERROR(StartSums(lengths));
    Operands places = write_.indices;
    if (has_pairs_) {
      // An index that is out of range must stay so when it is doubled.
      const Expression size = SizeOf(main_.graph, target_.type.layout.rank() - 1);
      places.back() = Expression(main_.graph, places.back()).AtLeast(-1).AtMost(size).id();
    }
    AddIntoSums(places, write_.wanted);

    Statement finish = EachElementOf(write_.tensor, target_, Dtype::kF64);
    const Operands elements = finish.assignment.indices;
    AddToTarget(std::move(finish), elements);
    return absl::OkStatus();
  }

  absl::Status SumByOwner() {
    FindRows();
    std::vector<Length> lengths(1);
    for (const int axis : row_axes_)
      lengths[0].Multiply(main_.graph.axes()[axis].extent, main_.graph.axes()[axis].variation);
    ASSIGN_OR_RETURN(const int rows, NumberRows(lengths[0]));
    ASSIGN_OR_RETURN(const int owners, ElectOwners(rows, lengths[0].size));

    for (const int axis : inner_axes_) {
      const GraphAxis& about = main_.graph.axes()[axis];
      lengths.push_back({.size = about.extent, .variation = about.variation});
    }
    RETURN_IF_ERROR(StartSums(lengths));
    Statement finish = {.graph = Graph(main_.graph.axes(), Dtype::kF64),
                        .assignment = {.tensor = write_.tensor, .axes = write_.axes}};
    const Expression row = RowOf(main_.graph, rows);
    AddIntoSums(PlacesOf(main_.graph, Read(main_.graph, owners, {row.id()})), (row >= 0).id());

    // Only an owner's sums can be other than 0, so no two points write one element.
    finish.assignment.indices = IndicesOf(finish.graph, RowOf(finish.graph, rows));
    const Operands places = PlacesOf(finish.graph, PointOf(finish.graph));
    AddToTarget(std::move(finish), places);
    return absl::OkStatus();
  }

  // A dimension is **inner** if its index is a bare axis that nothing else in the write's place
  // reads. Points collide only if they have the same **row**: their indices in the others.
  void FindRows() {
    const Graph& graph = main_.graph;
    for (const NodeId index : write_.indices) {
      const auto shares_axis = [&](NodeId id) { return (graph[id].axes & graph[index].axes) != 0; };
      const bool is_inner = graph[index].op == Op::kAxis && !shares_axis(write_.wanted) &&
                            std::ranges::count_if(write_.indices, shares_axis) == 1;
      is_inner_.push_back(is_inner);
      if (is_inner) inner_axes_.push_back(graph[index].index);
    }
    row_axes_ = write_.axes;
    std::erase_if(row_axes_, [&](int axis) { return std::ranges::count(inner_axes_, axis) > 0; });
  }

  // Stores each point's row: -1 if it is not wanted, and past the last if it is out of range.
  absl::StatusOr<int> NumberRows(Length points) {
    ASSIGN_OR_RETURN(const int rows, Declare("rows", Dtype::kI64, {points}));
    Graph graph = main_.graph;
    Expression row(graph, graph.Integer(0));
    Expression inside(graph, graph.Condition(true));
    for (int d = 0; d < target_.type.layout.rank(); ++d) {
      if (is_inner_[d]) continue;
      const Expression index(graph, write_.indices[d]);
      row = (row * SizeOf(graph, d)) + index;
      inside = inside & (index >= 0) & (index < SizeOf(graph, d));
    }
    const NodeId value =
        Expression(graph, write_.wanted).Select(inside.Select(row, kTooMany), -1).id();
    const Assignment numbers{.tensor = rows,
                             .axes = row_axes_,
                             .indices = {PointOf(graph)},
                             .value = value,
                             .wanted = graph.Condition(true),
                             .distinct = true};
    expansion_.statements.push_back({.graph = std::move(graph), .assignment = numbers});
    return rows;
  }

  // Rows that no point has are never written, nor read.
  absl::StatusOr<int> ElectOwners(int rows, int64_t points) {
    Length count;
    for (int d = 0; d < target_.type.layout.rank(); ++d) {
      if (!is_inner_[d]) count.Multiply(target_.type.layout.shape()[d], target_.variations[d]);
    }
    const Dtype dtype = points <= HighestOf(Dtype::kI32) ? Dtype::kI32 : Dtype::kI64;
    ASSIGN_OR_RETURN(const int owners, Declare("owners", dtype, {count}));
    Graph graph(main_.graph.axes(), Dtype::kF32);
    const Expression row = RowOf(graph, rows);
    const Assignment election{.tensor = owners,
                              .axes = row_axes_,
                              .indices = {row.id()},
                              .value = PointOf(graph),
                              .wanted = (row >= 0).id()};
    expansion_.statements.push_back({.graph = std::move(graph), .assignment = election});
    return owners;
  }

  // The number of a point among those that `row_axes_` have.
  [[nodiscard]] NodeId PointOf(Graph& graph) const {
    Expression point(graph, graph.Integer(0));
    for (const int axis : row_axes_) {
      point = (point * Expression(graph, graph.ExtentOf(axis))) +
              Expression(graph, graph.Coordinate(axis));
    }
    return point.id();
  }

  [[nodiscard]] Expression RowOf(Graph& graph, int rows) const {
    return {graph, Read(graph, rows, {PointOf(graph)})};
  }

  // The indices among the sums for `point`, and in the target for `row`.
  [[nodiscard]] Operands PlacesOf(Graph& graph, NodeId point) const {
    Operands places = {point};
    for (const int axis : inner_axes_) places.push_back(graph.Coordinate(axis));
    return places;
  }

  [[nodiscard]] Operands IndicesOf(Graph& graph, Expression row) const {
    Operands indices(is_inner_.size());
    auto inner = inner_axes_.rbegin();
    const auto outermost = std::ranges::find(is_inner_, false) - is_inner_.begin();
    for (int d = target_.type.layout.rank() - 1; d >= 0; --d) {
      if (is_inner_[d]) {
        indices[d] = graph.Coordinate(*inner++);
      } else {
        indices[d] = (d == outermost ? row : row % SizeOf(graph, d)).id();
        row = row / SizeOf(graph, d);
      }
    }
    return indices;
  }

  absl::Status StartSums(std::vector<Length> lengths) {
    if (has_pairs_) lengths.back().Multiply(2, Variation::kStatic);
    ASSIGN_OR_RETURN(sums_, Declare("sums", sum_type_, lengths));
    Statement& clear =
        expansion_.statements.emplace_back(EachElementOf(sums_, tensors_[sums_], Dtype::kF64));
    clear.assignment.value = clear.graph.Make({.kind = KindOf(sum_type_)});
    return absl::OkStatus();
  }

  void AddIntoSums(Operands places, NodeId wanted) {
    Assignment& add = main_.assignment;
    add.tensor = sums_;
    add.indices = HalfOf(main_.graph, std::move(places), 0);
    add.wanted = wanted;
    add.compensates = has_pairs_;
    expansion_.main = expansion_.statements.size();
    expansion_.statements.push_back(main_);
  }

  // `finish` has the target's indices. An element whose sum is 0 keeps its bits.
  void AddToTarget(Statement finish, const Operands& places) {
    Graph& graph = finish.graph;
    Assignment& add = finish.assignment;
    add.value = Read(graph, sums_, HalfOf(graph, places, 0));
    if (has_pairs_)
      add.value = graph.Make(Op::kAdd, {add.value, Read(graph, sums_, HalfOf(graph, places, 1))});
    add.wanted = graph.Cast(add.value, Dtype::kBool);
    add.update = Op::kAdd;
    add.distinct = true;
    expansion_.statements.push_back(std::move(finish));
  }

  // The indices of one number of the sum at `places`.
  [[nodiscard]] Operands HalfOf(Graph& graph, Operands places, int half) const {
    if (has_pairs_) places.back() = ((Expression(graph, places.back()) * 2) + half).id();
    return places;
  }

  absl::StatusOr<int> Declare(std::string_view role, Dtype dtype,
                              const std::vector<Length>& lengths) {
    const auto id = static_cast<int>(tensors_.size());
    PlannedTensor tensor{.name = absl::StrCat("(", role, " of ", target_.name, ")"),
                         .type = {.dtype = dtype},
                         .storage = id,
                         .written = true,
                         .stands_for = write_.tensor};
    Sizes shape;
    for (const auto& [size, variation] : lengths) {
      shape.push_back(size);
      tensor.variations.push_back(variation);
    }
    ASSIGN_OR_RETURN(tensor.type.layout, Layout::Dense(shape));
    tensors_.push_back(std::move(tensor));
    return id;
  }

  // Gives 0 for a point that is not wanted, and so has no row.
  NodeId Read(Graph& graph, int tensor, Operands indices) const {
    const Dtype dtype = tensors_[tensor].type.dtype;
    return graph.Read(tensor, dtype, std::move(indices), graph.Make({.kind = KindOf(dtype)}));
  }

  Expression SizeOf(Graph& graph, int d) const {
    return {graph, tilepool::SizeOf(graph, write_.tensor, target_, d)};
  }

  Statement main_;
  const Assignment write_;  // As it was given.
  std::vector<PlannedTensor>& tensors_;
  const PlannedTensor target_;
  const Dtype sum_type_;
  const bool has_pairs_;

  int sums_ = 0;
  std::vector<bool> is_inner_;  // By dimension of the target.
  std::vector<int> inner_axes_;
  std::vector<int> row_axes_;  // The write's other axes.
  Expansion expansion_;
};

}  // namespace

absl::StatusOr<Expansion> ExpandScatterAdd(Statement statement,
                                           std::vector<PlannedTensor>& tensors) {
  if (NeedsSums(statement, tensors[statement.assignment.tensor].type.dtype))
    return ScatterAdd(std::move(statement), tensors).Run();
  Expansion unchanged;
  unchanged.statements.push_back(std::move(statement));
  return unchanged;
}

}  // namespace tilepool
