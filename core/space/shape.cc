#include "core/space/shape.h"

#include <algorithm>

#include "core/status.h"

namespace tilepool {

std::optional<int64_t> Find(absl::Span<const AxisSize> sizes, const Axis& axis) {
  const auto* found = std::ranges::find(sizes, axis, &AxisSize::axis);
  if (found == sizes.end()) return std::nullopt;
  return found->size;
}

absl::StatusOr<int64_t> Extent::size() const {
  if (!size_) return absl::FailedPreconditionError("a dynamic extent has no size until launch");
  return *size_;
}

absl::StatusOr<Shape> Shape::Of(std::vector<Dimension> dimensions) {
  Shape shape;
  for (Dimension& dimension : dimensions) {
    if (shape.Contains(dimension.axis)) return Invalid("axis %v is given twice", dimension.axis);
    if (!dimension.extent.is_dynamic() && *dimension.extent.size() < 0) {
      return Invalid("axis %v cannot have the extent %v", dimension.axis, dimension.extent);
    }
    shape.dimensions_.push_back(std::move(dimension));
  }
  return shape;
}

std::optional<int> Shape::PositionOf(const Axis& axis) const {
  const auto found = std::ranges::find(dimensions_, axis, &Dimension::axis);
  if (found == dimensions_.end()) return std::nullopt;
  return static_cast<int>(found - dimensions_.begin());
}

absl::StatusOr<Shape> Shape::Subspace(absl::Span<const Axis> axes) const {
  std::vector<Dimension> dimensions;
  for (const Axis& axis : axes) {
    const std::optional<int> position = PositionOf(axis);
    if (!position) return Invalid("the space has no axis %v", axis);
    dimensions.push_back(dimensions_[*position]);
  }
  return Of(std::move(dimensions));
}

}  // namespace tilepool
