// The points that a kernel visits.

#ifndef CORE_SPACE_SPACE_H_
#define CORE_SPACE_SPACE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/space/shape.h"

namespace tilepool {

// A shape that remembers the sizes of its dynamic axes. Equality ignores those sizes, so equal
// spaces can share a kernel.
class Space {
 public:
  Space() = default;

  // With every axis static.
  static absl::StatusOr<Space> Of(absl::Span<const AxisSize> sizes);

  // The axes of both, in order of first appearance. On a shared axis a static 1 yields to
  // anything, then dynamic wins, and unequal static sizes are an error.
  static absl::StatusOr<Space> Merge(const Space& a, const Space& b);

  [[nodiscard]] absl::StatusOr<Space> WithDynamic(absl::Span<const Axis> axes) const;
  [[nodiscard]] Space AllDynamic() const;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] const Axis& axis(int position) const { return shape_[position].axis; }
  [[nodiscard]] int64_t size(int position) const { return sizes_[position]; }
  [[nodiscard]] const std::vector<int64_t>& sizes() const { return sizes_; }

  bool operator==(const Space& other) const { return shape_ == other.shape_; }

 private:
  static absl::StatusOr<Space> Make(std::vector<Shape::Dimension> dimensions,
                                    std::vector<int64_t> sizes);

  Shape shape_;
  std::vector<int64_t> sizes_;
};

}  // namespace tilepool

#endif  // CORE_SPACE_SPACE_H_
