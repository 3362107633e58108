// Where a tensor's elements lie in its storage.

#ifndef CORE_TENSOR_LAYOUT_H_
#define CORE_TENSOR_LAYOUT_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tilepool {

inline constexpr int kMostDimensions = 16;
inline constexpr int kMostTileLevels = 8;

// One number for each dimension.
using Sizes = absl::InlinedVector<int64_t, 4>;

// A map from logical coordinates to positions, which count elements from the start of the storage.
// The factories refuse what could overflow, so no method does.
class Layout {
 public:
  // One term of a position: `coordinate % period / edge * stride`.
  struct Digit {
    int64_t period;  // 0 for none.
    int64_t edge;
    int64_t stride;
  };

  // The positions that a layout touches lie in [begin, end). Tile padding counts.
  struct Span {
    int64_t begin;
    int64_t end;
  };

  Layout() = default;  // Of rank 0.

  // Row-major. Like the others, gives RESOURCE_EXHAUSTED for a shape that no memory could hold.
  static absl::StatusOr<Layout> Dense(absl::Span<const int64_t> shape, int64_t offset = 0);

  // Strides may be zero or negative.
  static absl::StatusOr<Layout> Strided(absl::Span<const int64_t> shape,
                                        absl::Span<const int64_t> strides, int64_t offset = 0);

  // Tile by tile: `tiles` has each level's edges, outermost first, and every level is row-major.
  // The outermost tiles may overhang the shape, which pads the storage.
  static absl::StatusOr<Layout> Tiled(absl::Span<const int64_t> shape, std::vector<Sizes> tiles,
                                      int64_t offset = 0);

  [[nodiscard]] int rank() const { return static_cast<int>(shape_.size()); }
  [[nodiscard]] const Sizes& shape() const { return shape_; }
  // From one element to the next or, when tiled, from one outermost tile to the next.
  [[nodiscard]] const Sizes& strides() const { return strides_; }
  [[nodiscard]] const std::vector<Sizes>& tiles() const { return tiles_; }
  [[nodiscard]] int64_t offset() const { return offset_; }

  [[nodiscard]] int64_t ElementCount() const;
  [[nodiscard]] Span span() const;

  // Whether the elements are row-major and adjacent, from `offset()` on.
  [[nodiscard]] bool IsDense() const;

  // False only if every element is known to have a position of its own.
  [[nodiscard]] bool MayOverlapItself() const;

  // The terms that `dimension` adds to a position, outermost first.
  [[nodiscard]] absl::InlinedVector<Digit, 2> Digits(int dimension) const;

  // `coordinates` must lie in the shape.
  [[nodiscard]] int64_t PositionOf(absl::Span<const int64_t> coordinates) const;

  bool operator==(const Layout&) const = default;

 private:
  Sizes shape_;
  Sizes strides_;
  std::vector<Sizes> tiles_;
  int64_t offset_ = 0;
};

}  // namespace tilepool

#endif  // CORE_TENSOR_LAYOUT_H_
