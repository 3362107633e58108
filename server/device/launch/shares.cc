#include "server/device/launch/shares.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/ir/limits.h"
#include "core/ir/node.h"
#include "kernels/tile/order.h"

namespace tilepool {
namespace {

// Where piece `index` starts, when `total` things are cut into `pieces` as evenly as can be.
int64_t StartOf(int64_t index, int64_t pieces, int64_t total) {
  return static_cast<int64_t>(__int128{index} * total / pieces);
}

// The piece that holds `thing`.
int64_t PieceOf(int64_t thing, int64_t pieces, int64_t total) {
  return static_cast<int64_t>(((__int128{thing + 1} * pieces) - 1) / total);
}

}  // namespace

Shares::Shares(const Launcher& launcher, bool merges)
    : launcher_(launcher),
      merges_(merges),
      swizzle_(launcher_.partitioning().cubes().swizzle.value_or(0)) {
  for (int axis = 0; axis < launcher_.rank(); ++axis) {
    sizes_.push_back(launcher_.size(axis));
    edges_.push_back(launcher_.Edge(axis));
    counts_.push_back(launcher_.Count(axis));
    runs_.push_back(launcher_.Runs(axis));
    const Partitioning& partitioning = launcher_.partitioning();
    if (std::ranges::count(partitioning.cubes().reversed, partitioning.space().axis(axis)) > 0)
      reversed_ |= Only(axis);
  }
  if (launcher_.shared_axis() >= 0) steps_per_tile_ = counts_[launcher_.shared_axis()];
  if (merges) {
    cubes_ = launcher_.tiles();
  } else if (launcher_.sharers() > 0) {
    cubes_ = launcher_.sharers();
  } else {
    cubes_ = std::min(launcher_.grid(), launcher_.tiles() * launcher_.splits());
  }
}

std::optional<Share> Shares::ShareOf(int64_t cube, int64_t turn) const {
  if (merges_) return turn == 0 ? std::optional(PartialsOf(cube)) : std::nullopt;
  if (launcher_.sharers() > 0) return StreamedShareOf(cube, turn);

  const int64_t number = cube + (turn * cubes_);
  if (number >= launcher_.tiles() * launcher_.splits()) return std::nullopt;
  Share share{.box = TileAt(number / launcher_.splits()), .partial = number};
  int64_t split = number % launcher_.splits();
  for (int axis = launcher_.rank() - 1; axis >= launcher_.result_rank(); --axis) {
    const int64_t runs = runs_[axis];
    if (runs == 1) continue;
    const int64_t run = split % runs;
    split /= runs;
    share.box[axis] =
        SpanOf(axis, StartOf(run, runs, counts_[axis]), StartOf(run + 1, runs, counts_[axis]));
  }
  return share;
}

std::optional<Share> Shares::StreamedShareOf(int64_t cube, int64_t turn) const {
  const int64_t steps = launcher_.tiles() * steps_per_tile_;
  const int64_t begin = StartOf(cube, cubes_, steps);
  const int64_t end = StartOf(cube + 1, cubes_, steps);
  const int64_t tile = (begin / steps_per_tile_) + turn;
  const int64_t first = tile * steps_per_tile_;
  if (first >= end) return std::nullopt;
  Share share{.box = TileAt(tile), .partial = cube + tile};
  if (const int axis = launcher_.shared_axis(); axis >= 0) {
    share.box[axis] =
        SpanOf(axis, std::max<int64_t>(begin - first, 0), std::min(end - first, steps_per_tile_));
  }
  return share;
}

Share Shares::PartialsOf(int64_t tile) const {
  if (launcher_.sharers() == 0) {
    return {.box = TileAt(tile),
            .partial = tile * launcher_.splits(),
            .more_partials = launcher_.splits() - 1};
  }
  const int64_t steps = launcher_.tiles() * steps_per_tile_;
  const int64_t first = PieceOf(tile * steps_per_tile_, launcher_.sharers(), steps);
  const int64_t last = PieceOf(((tile + 1) * steps_per_tile_) - 1, launcher_.sharers(), steps);
  return {.box = TileAt(tile), .partial = first + tile, .more_partials = last - first};
}

Region Shares::TileAt(int64_t number) const {
  const tile::TileOrder order{.rank = launcher_.result_rank(),
                              .counts = counts_.data(),
                              .reversed = reversed_,
                              .swizzle = swizzle_};
  std::array<int64_t, kMostAxes> place{};
  order.Locate(number, place.data());
  Region box;
  for (int axis = 0; axis < launcher_.rank(); ++axis) {
    box.push_back(axis < order.rank ? SpanOf(axis, place[axis], place[axis] + 1)
                                    : tile::Span{.end = sizes_[axis]});
  }
  return box;
}

tile::Span Shares::SpanOf(int axis, int64_t begin, int64_t end) const {
  return {.begin = begin * edges_[axis],
          .end = std::min(SaturatingMultiply(end, edges_[axis]), sizes_[axis])};
}

}  // namespace tilepool
