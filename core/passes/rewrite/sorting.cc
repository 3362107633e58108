#include "core/passes/rewrite/sorting.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/arithmetic.h"

namespace tilepool::rewrite {
namespace {

// A row is compared with the others of its chunk, and a chunk's counts are added to those of the
// others in its run.
constexpr int64_t kChunkRows = 128;
constexpr int64_t kRunChunks = 512;

// Rows fall into **buckets**: those whose expert is negative, those of each expert, and those whose
// expert is too large.
class Sorter {
 public:
  Sorter(Draft& draft, const Index& expert, int64_t tile_rows)
      : draft_(draft),
        graph_(draft.graph()),
        expert_(expert),
        axes_(graph_[expert.node].axes),
        rows_(static_cast<int64_t>(draft.ActualVolume(axes_))),
        tile_rows_(tile_rows),
        variation_(graph_[CountRows(draft, axes_).id()].dynamic ? Variation::kOpen
                                                                : Variation::kStatic),
        chunk_(draft.AddAxis("a chunk", CeilDivide(rows_, kChunkRows), variation_)),
        member_(draft.AddAxis("a member", kChunkRows)),
        other_(draft.AddAxis("another member", kChunkRows)),
        bucket_(draft.AddAxis("a bucket", expert.size + 2, expert.variation)) {}

  Sorted Run() {
    const Expression row = (At(chunk_) * kChunkRows) + At(member_);
    const Expression exists = row < CountRows(draft_, axes_);
    buckets_ = Store("buckets", {chunk_, member_}, exists.Select(BucketOf(row), -1));
    before_ = SumsBefore(Store("counts", {chunk_, bucket_}, CountOthersIn(At(bucket_), Always())));
    first_tiles_ = FirstTiles();
    const Expression slot = Read(Slots(), {At(chunk_), At(member_)});

    // Each bucket that has rows may leave its last tile with just one.
    const int64_t padding = std::min(expert_.size + 2, rows_) * (tile_rows_ - 1);
    Sorted sorted{.tile_axis = draft_.AddAxis(
                      SortedLabel(draft_, "tile", axes_), (rows_ + padding) / tile_rows_,
                      expert_.variation == Variation::kStatic ? variation_ : Variation::kOpen),
                  .row_axis = draft_.AddAxis(SortedLabel(draft_, "row", axes_), tile_rows_)};
    sorted.experts = Experts(sorted.tile_axis);
    sorted.order = Store("order", {sorted.tile_axis, sorted.row_axis}, Of(graph_.Integer(-1)));
    draft_.ahead().push_back({.tensor = sorted.order,
                              .axes = {chunk_, member_},
                              .indices = {(slot / tile_rows_).id(), (slot % tile_rows_).id()},
                              .value = row.id(),
                              .wanted = exists.id(),
                              .distinct = true});
    return sorted;
  }

 private:
  Expression Of(NodeId id) { return {graph_, id}; }
  Expression At(int axis) { return draft_.At(axis); }
  Expression Always() { return Of(graph_.Condition(true)); }
  Expression LastOf(int axis) { return draft_.ExtentOf(axis) - 1; }

  Expression Read(int table, absl::Span<const Expression> at) {
    Operands indices;
    for (const Expression& index : at) indices.push_back(index.id());
    return Of(draft_.Read(table, std::move(indices)));
  }

  int Store(std::string_view role, std::vector<int> axes, Expression value) {
    return draft_.Store(role, std::move(axes), value.id(), Dtype::kI32);
  }

  Expression Sum(Expression term, int axis, Expression kept) {
    const NodeId number = graph_.Promote(term.id(), Kind::kInteger);
    return Of(graph_.Reduce(Monoid::kSum, number, kept.id(), Only(axis)));
  }

  Expression BucketOf(Expression row) {
    const std::vector<NodeId> at =
        CoordinatesOf(draft_, axes_, row.AtMost(CountRows(draft_, axes_) - 1));
    const Expression expert = Of(Substitute(graph_, {expert_.node}, axes_, at)[0]);
    return expert.AtLeast(-1).AtMost(LastOf(bucket_) - 1) + 1;
  }

  Expression CountOthersIn(Expression bucket, Expression kept) {
    return Sum(Read(buckets_, {At(chunk_), At(other_)}).Equals(bucket), other_, kept);
  }

  // A table by chunk and bucket, and how many chunks it has.
  struct Table {
    int tensor;
    int axis;
  };

  // The rows of each bucket that come before each chunk, and before the end. Many chunks are summed
  // in runs first, so that no sum is long.
  Table SumsBefore(int counts) {
    const int64_t chunks = graph_.axes()[chunk_].extent;
    const int boundary = draft_.AddAxis("a boundary", chunks + 1, variation_);
    // Its range is stated, so that a sum is as wide for one chunk as for many.
    const auto count = [&](Expression chunk) {
      return Read(counts, {chunk.AtMost(LastOf(chunk_)), At(bucket_)})
          .AtLeast(0)
          .AtMost(kChunkRows);
    };
    if (chunks <= kRunChunks) {
      const Expression sum = Sum(count(At(chunk_)), chunk_, At(chunk_) < At(boundary));
      return {.tensor = Store("prefixes", {boundary, bucket_}, sum), .axis = boundary};
    }
    // Nothing comes after the last run, so what it counts past the end does no harm.
    const int run = draft_.AddAxis("a run", (chunks / kRunChunks) + 1, variation_);
    const int step = draft_.AddAxis("a step", kRunChunks);
    const int earlier = draft_.AddAxis("an earlier run", graph_.axes()[run].extent, variation_);
    const int totals = Store("runs", {run, bucket_},
                             Sum(count((At(run) * kRunChunks) + At(step)), step, Always()));
    const int starts =
        Store("starts", {run, bucket_},
              Sum(Read(totals, {At(earlier), At(bucket_)}), earlier, At(earlier) < At(run)));
    const Expression own = At(boundary) / kRunChunks;
    const Expression within =
        Sum(count((own * kRunChunks) + At(step)), step, At(step) < At(boundary) % kRunChunks);
    const Expression sum = Read(starts, {own, At(bucket_)}) + within;
    return {.tensor = Store("prefixes", {boundary, bucket_}, sum), .axis = boundary};
  }

  // The first tile of each bucket, and then the first that is empty.
  int FirstTiles() {
    const int boundary = draft_.AddAxis("a bucket boundary", expert_.size + 3, expert_.variation);
    const Expression rows = Read(before_.tensor, {LastOf(before_.axis), At(bucket_)});
    const Expression tiles = (rows + (tile_rows_ - 1)) / tile_rows_;
    return Store("first tiles", {boundary}, Sum(tiles, bucket_, At(bucket_) < At(boundary)));
  }

  // Where each row goes, counted in rows from the start of the first tile.
  int Slots() {
    const Expression own =
        Read(buckets_, {At(chunk_), At(member_)}).AtLeast(0).AtMost(LastOf(bucket_));
    const Expression rank =
        Read(before_.tensor, {At(chunk_), own}) + CountOthersIn(own, At(other_) < At(member_));
    return Store("slots", {chunk_, member_}, (Read(first_tiles_, {own}) * tile_rows_) + rank);
  }

  // An empty tile takes the first row's expert, so that it reads nothing that no row does.
  int Experts(int tile) {
    const Expression passed =
        Sum(At(tile) >= Read(first_tiles_, {At(bucket_) + 1}), bucket_, Always());
    const Expression origin = Of(graph_.Integer(0));
    const Expression has_rows = passed < draft_.ExtentOf(bucket_);
    return Store("experts", {tile}, has_rows.Select(passed, Read(buckets_, {origin, origin})) - 1);
  }

  Draft& draft_;
  Graph& graph_;
  Index expert_;
  AxisSet axes_;
  int64_t rows_;
  int64_t tile_rows_;
  Variation variation_;  // Of the number of rows.

  // Axes.
  int chunk_;
  int member_;
  int other_;
  int bucket_;

  // Tensors.
  int buckets_ = 0;  // Of each chunk's members, or -1 past the last row.
  Table before_{};
  int first_tiles_ = 0;
};

}  // namespace

Sorted SortRows(Draft& draft, const Index& expert, int64_t tile_rows) {
  return Sorter(draft, expert, tile_rows).Run();
}

std::string SortedLabel(const Draft& draft, std::string_view role, AxisSet axes) {
  const auto label = [&](std::string* text, int axis) {
    absl::StrAppend(text, draft.graph().axes()[axis].label);
  };
  return absl::StrCat(role, " of ", absl::StrJoin(Members(axes), " and ", label));
}

Expression CountRows(Draft& draft, AxisSet axes) {
  Expression rows(draft.graph(), draft.graph().Integer(1));
  for (const int axis : Members(axes)) rows = rows * draft.ExtentOf(axis);
  return rows;
}

std::vector<NodeId> CoordinatesOf(Draft& draft, AxisSet axes, Expression row) {
  const auto members = Members(axes);
  std::vector<NodeId> coordinates(members.size());
  for (size_t i = members.size() - 1; i > 0; --i) {
    coordinates[i] = (row % draft.ExtentOf(members[i])).id();
    row = row / draft.ExtentOf(members[i]);
  }
  coordinates[0] = row.id();
  return coordinates;
}

}  // namespace tilepool::rewrite
