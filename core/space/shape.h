// Axes, their extents, and ordered lists of both.

#ifndef CORE_SPACE_SHAPE_H_
#define CORE_SPACE_SHAPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace tilepool {

// A label. It is the user's text, so it is for messages and never for generated source.
class Axis {
 public:
  explicit Axis(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }

  bool operator==(const Axis&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Axis& axis) {
    sink.Append(axis.name_);
  }

 private:
  std::string name_;
};

// A number that belongs to an axis: its size, an edge or a count.
struct AxisSize {
  Axis axis;
  int64_t size;

  bool operator==(const AxisSize&) const = default;
};

// The size that `sizes` gives to `axis`, if any.
std::optional<int64_t> Find(absl::Span<const AxisSize> sizes, const Axis& axis);

// Static, with a size that is compiled in, or dynamic, with one that is given at launch.
class Extent {
 public:
  static Extent Static(int64_t size) { return Extent(size); }
  static Extent Dynamic() { return Extent(std::nullopt); }

  [[nodiscard]] bool is_dynamic() const { return !size_.has_value(); }

  // Fails for a dynamic extent.
  [[nodiscard]] absl::StatusOr<int64_t> size() const;

  bool operator==(const Extent&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Extent& extent) {
    sink.Append(extent.size_ ? absl::StrCat(*extent.size_) : "dynamic");
  }

 private:
  explicit Extent(std::optional<int64_t> size) : size_(size) {}

  std::optional<int64_t> size_;
};

// Distinct axes with their extents, in order.
class Shape {
 public:
  struct Dimension {
    Axis axis;
    Extent extent;

    bool operator==(const Dimension&) const = default;
  };

  Shape() = default;

  // Fails if an axis is repeated or a size is negative.
  static absl::StatusOr<Shape> Of(std::vector<Dimension> dimensions);

  [[nodiscard]] int rank() const { return static_cast<int>(dimensions_.size()); }
  [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }
  [[nodiscard]] const Dimension& operator[](int position) const { return dimensions_[position]; }

  [[nodiscard]] std::optional<int> PositionOf(const Axis& axis) const;
  [[nodiscard]] bool Contains(const Axis& axis) const { return PositionOf(axis).has_value(); }

  // The dimensions of `axes`, in the order asked.
  [[nodiscard]] absl::StatusOr<Shape> Subspace(absl::Span<const Axis> axes) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<Dimension> dimensions_;
};

}  // namespace tilepool

#endif  // CORE_SPACE_SHAPE_H_
