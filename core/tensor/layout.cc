#include "core/tensor/layout.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/arithmetic.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Bounds counts, offsets and reaches, so that their sums still fit when counted in bits.
constexpr int64_t kMostElements = int64_t{1} << 55;

// The product of `sizes`, with 0 counted as 1 so that it bounds every partial product.
int64_t Capacity(absl::Span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes)
    product = SaturatingMultiply(product, std::max<int64_t>(size, 1));
  return product;
}

absl::Status TooLarge(absl::Span<const int64_t> shape) {
  return absl::ResourceExhaustedError(absl::StrFormat(
      "a tensor of shape [%s] is larger than any memory", absl::StrJoin(shape, ", ")));
}

absl::Status Check(absl::Span<const int64_t> shape, int64_t offset) {
  if (shape.size() > kMostDimensions) {
    return Invalid("a tensor has %d dimensions, and the limit is %d", shape.size(),
                   kMostDimensions);
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    return Invalid("the shape [%s] has a negative size", absl::StrJoin(shape, ", "));
  }
  if (offset < 0 || offset > kMostElements) return Invalid("the offset %d is out of range", offset);
  return Capacity(shape) > kMostElements ? TooLarge(shape) : absl::OkStatus();
}

absl::Status CheckTiles(size_t rank, const std::vector<Sizes>& tiles) {
  if (tiles.size() > kMostTileLevels) {
    return Invalid("tiles are %d levels deep, and the limit is %d", tiles.size(), kMostTileLevels);
  }
  const Sizes* above = nullptr;
  for (const Sizes& tile : tiles) {
    if (tile.size() != rank) {
      return Invalid("a tile has %d edges, but the tensor has %d dimensions", tile.size(), rank);
    }
    for (size_t d = 0; d < rank; ++d) {
      if (tile[d] < 1) return Invalid("a tile's edge must be positive, not %d", tile[d]);
      if (above != nullptr && (*above)[d] % tile[d] != 0) {
        return Invalid("in dimension %d, the tile edge %d does not divide the edge %d above it", d,
                       tile[d], (*above)[d]);
      }
    }
    above = &tile;
  }
  return absl::OkStatus();
}

// The strides of a row-major grid of `counts` cells, each of `cell` elements.
Sizes RowMajor(absl::Span<const int64_t> counts, int64_t cell) {
  Sizes strides(counts.size());
  for (size_t d = counts.size(); d-- > 0;) {
    strides[d] = cell;
    cell *= std::max<int64_t>(counts[d], 1);
  }
  return strides;
}

}  // namespace

absl::StatusOr<Layout> Layout::Dense(absl::Span<const int64_t> shape, int64_t offset) {
  RETURN_IF_ERROR(Check(shape, offset));
  Layout layout;
  layout.shape_.assign(shape.begin(), shape.end());
  layout.strides_ = RowMajor(shape, 1);
  layout.offset_ = offset;
  return layout;
}

absl::StatusOr<Layout> Layout::Strided(absl::Span<const int64_t> shape,
                                       absl::Span<const int64_t> strides, int64_t offset) {
  ASSIGN_OR_RETURN(Layout layout, Dense(shape, offset));
  if (strides.size() != shape.size()) {
    return Invalid("there are %d strides for %d dimensions", strides.size(), shape.size());
  }
  if (layout.ElementCount() == 0) return layout;
  int64_t reach = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;  // Its stride is never used.
    layout.strides_[d] = std::max(strides[d], -kTooMany);
    reach = SaturatingAdd(reach, SaturatingMultiply(std::abs(layout.strides_[d]), shape[d] - 1));
  }
  if (reach > kMostElements) {
    return Invalid("the strides [%s] reach outside any tensor", absl::StrJoin(strides, ", "));
  }
  return layout;
}

absl::StatusOr<Layout> Layout::Tiled(absl::Span<const int64_t> shape, std::vector<Sizes> tiles,
                                     int64_t offset) {
  ASSIGN_OR_RETURN(Layout layout, Dense(shape, offset));
  RETURN_IF_ERROR(CheckTiles(shape.size(), tiles));
  if (tiles.empty() || shape.empty()) return layout;
  Sizes counts;
  for (size_t d = 0; d < shape.size(); ++d) counts.push_back(CeilDivide(shape[d], tiles[0][d]));
  if (SaturatingMultiply(Capacity(counts), Capacity(tiles[0])) > kMostElements) {
    return TooLarge(tiles[0]);
  }
  layout.strides_ = RowMajor(counts, Capacity(tiles[0]));
  layout.tiles_ = std::move(tiles);
  return layout;
}

int64_t Layout::ElementCount() const {
  return std::ranges::count(shape_, 0) > 0 ? 0 : Capacity(shape_);
}

Layout::Span Layout::span() const {
  if (ElementCount() == 0) return {.begin = offset_, .end = offset_};
  if (!tiles_.empty()) {
    return {.begin = offset_, .end = offset_ + (CeilDivide(shape_[0], tiles_[0][0]) * strides_[0])};
  }
  Span span{.begin = offset_, .end = offset_ + 1};
  for (int d = 0; d < rank(); ++d) {
    (strides_[d] < 0 ? span.begin : span.end) += strides_[d] * (shape_[d] - 1);
  }
  return span;
}

bool Layout::IsDense() const { return tiles_.empty() && strides_ == RowMajor(shape_, 1); }

bool Layout::MayOverlapItself() const {
  if (!tiles_.empty()) return false;
  // No two elements meet if each stride steps over all that the smaller ones reach.
  absl::InlinedVector<std::pair<int64_t, int64_t>, 4> steps;
  for (int d = 0; d < rank(); ++d) {
    if (shape_[d] > 1) steps.emplace_back(std::abs(strides_[d]), shape_[d]);
  }
  std::ranges::sort(steps);
  int64_t reach = 0;
  for (const auto& [stride, size] : steps) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

absl::InlinedVector<Layout::Digit, 2> Layout::Digits(int dimension) const {
  const auto edge = [&](size_t level, int d) {
    return level < tiles_.size() ? tiles_[level][d] : 1;
  };
  absl::InlinedVector<Digit, 2> digits = {
      {.period = 0, .edge = edge(0, dimension), .stride = strides_[dimension]}};
  for (size_t level = 0; level < tiles_.size(); ++level) {
    int64_t stride = 1;
    for (int d = 0; d < rank(); ++d) stride *= edge(d > dimension ? level : level + 1, d);
    digits.push_back(
        {.period = edge(level, dimension), .edge = edge(level + 1, dimension), .stride = stride});
  }
  return digits;
}

int64_t Layout::PositionOf(absl::Span<const int64_t> coordinates) const {
  int64_t position = offset_;
  for (int d = 0; d < rank(); ++d) {
    for (const Digit& digit : Digits(d)) {
      const int64_t within = digit.period == 0 ? coordinates[d] : coordinates[d] % digit.period;
      position += within / digit.edge * digit.stride;
    }
  }
  return position;
}

}  // namespace tilepool
