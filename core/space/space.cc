#include "core/space/space.h"

#include <utility>

#include "core/status.h"

namespace tilepool {
namespace {

// Whether, on an axis that two spaces share, the extent `b` takes the place of `a`.
absl::StatusOr<bool> Yields(const Axis& axis, Extent a, Extent b) {
  if (a == Extent::Static(1)) return true;
  if (b == Extent::Static(1) || a.is_dynamic() || a == b) return false;
  if (b.is_dynamic()) return true;
  return Invalid("axis %v has conflicting extents %v and %v", axis, a, b);
}

}  // namespace

absl::StatusOr<Space> Space::Make(std::vector<Shape::Dimension> dimensions,
                                  std::vector<int64_t> sizes) {
  Space space;
  ASSIGN_OR_RETURN(space.shape_, Shape::Of(std::move(dimensions)));
  space.sizes_ = std::move(sizes);
  return space;
}

absl::StatusOr<Space> Space::Of(absl::Span<const AxisSize> sizes) {
  std::vector<Shape::Dimension> dimensions;
  std::vector<int64_t> numbers;
  for (const auto& [axis, size] : sizes) {
    dimensions.push_back({.axis = axis, .extent = Extent::Static(size)});
    numbers.push_back(size);
  }
  return Make(std::move(dimensions), std::move(numbers));
}

absl::StatusOr<Space> Space::Merge(const Space& a, const Space& b) {
  std::vector<Shape::Dimension> dimensions = a.shape_.dimensions();
  std::vector<int64_t> sizes = a.sizes_;
  for (int i = 0; i < b.rank(); ++i) {
    const std::optional<int> shared = a.shape_.PositionOf(b.axis(i));
    if (!shared) {
      dimensions.push_back(b.shape_[i]);
      sizes.push_back(b.size(i));
      continue;
    }
    ASSIGN_OR_RETURN(const bool yields,
                     Yields(b.axis(i), a.shape_[*shared].extent, b.shape_[i].extent));
    if (yields) {
      dimensions[*shared] = b.shape_[i];
      sizes[*shared] = b.size(i);
    }
  }
  return Make(std::move(dimensions), std::move(sizes));
}

absl::StatusOr<Space> Space::WithDynamic(absl::Span<const Axis> axes) const {
  std::vector<Shape::Dimension> dimensions = shape_.dimensions();
  for (const Axis& axis : axes) {
    const std::optional<int> position = shape_.PositionOf(axis);
    if (!position) return Invalid("the space has no axis %v", axis);
    dimensions[*position].extent = Extent::Dynamic();
  }
  return Make(std::move(dimensions), sizes_);
}

Space Space::AllDynamic() const {
  std::vector<Shape::Dimension> dimensions = shape_.dimensions();
  for (Shape::Dimension& dimension : dimensions) dimension.extent = Extent::Dynamic();
  return *Make(std::move(dimensions), sizes_);
}

}  // namespace tilepool
