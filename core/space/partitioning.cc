#include "core/space/partitioning.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Levels run in the order cubes? walk* planes? walk* units?
absl::Status ValidateOrder(const std::vector<Level>& levels) {
  bool has_planes = false;
  for (size_t i = 0; i < levels.size(); ++i) {
    const Takers takers = levels[i].takers;
    if ((takers == Takers::kCubes && i != 0) ||
        (takers == Takers::kPlanes && std::exchange(has_planes, true)) ||
        (takers == Takers::kUnits && i + 1 != levels.size())) {
      return Invalid(
          "%s is out of place: levels run in the order cubes? walk* planes? walk* units?",
          levels[i].ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateEdges(const std::vector<Level>& levels, const Axis& axis) {
  std::optional<int64_t> above;
  for (const Level& level : levels) {
    const std::optional<int64_t> edge = Find(level.edges, axis);
    if (!edge) continue;
    if (above && *above % *edge != 0) {
      return Invalid("on axis %v, the edge %d of %s does not divide the edge %d above it", axis,
                     *edge, NameOf(level.takers), *above);
    }
    above = edge;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Partitioning> Partitioning::Make(Space space, int result_rank, Cuts cuts) {
  Partitioning partitioning;
  partitioning.space_ = std::move(space);
  partitioning.result_rank_ = result_rank;
  partitioning.cuts_ = std::move(cuts);
  RETURN_IF_ERROR(partitioning.Validate());
  return partitioning;
}

absl::Status Partitioning::Validate() const {
  for (const Level& level : cuts_.levels) {
    RETURN_IF_ERROR(level.Validate());
    RETURN_IF_ERROR(ValidateAxes(level));
  }
  RETURN_IF_ERROR(ValidateOrder(cuts_.levels));
  for (int i = 0; i < space_.rank(); ++i) {
    RETURN_IF_ERROR(ValidateEdges(cuts_.levels, space_.axis(i)));
  }
  if (cuts_.grid && *cuts_.grid < 1) return Invalid("a grid must be positive, not %d", *cuts_.grid);
  if (cuts_.grid && cubes().shared_by) return Invalid("shared_by excludes a stated grid");
  return absl::OkStatus();
}

absl::Status Partitioning::ValidateAxes(const Level& level) const {
  // Checks that `axis` exists and, where `complaint` is given, that it is or is not reduced.
  const auto check = [&](const Axis& axis, bool reduced, std::string_view complaint) {
    const std::optional<int> position = space_.shape().PositionOf(axis);
    if (!position) {
      const std::string axes = absl::StrJoin(
          space_.shape().dimensions(), ", ",
          [](std::string* text, const auto& dimension) { absl::StrAppend(text, dimension.axis); });
      return Invalid("the kernel has no axis %v, which %s names; its axes are [%s]", axis,
                     NameOf(level.takers), axes);
    }
    if (complaint.empty() || (*position >= result_rank_) == reduced) return absl::OkStatus();
    return Invalid("axis %v is %s", axis, complaint);
  };
  const std::string_view cubes_only =
      "reduced, and cubes gives edges to result axes only: split it with across";
  for (const AxisSize& edge : level.edges) {
    RETURN_IF_ERROR(check(edge.axis, false, level.takers == Takers::kCubes ? cubes_only : ""));
  }
  for (const AxisSize& count : level.across) {
    RETURN_IF_ERROR(check(count.axis, true, "a result axis, and across splits reduced ones"));
  }
  for (const Axis& axis : level.reversed) {
    RETURN_IF_ERROR(check(axis, false, "reduced, and only result axes can be reversed"));
  }
  return absl::OkStatus();
}

const Level& Partitioning::cubes() const {
  static const Level* const kWhole = new Level;
  const bool stated = !cuts_.levels.empty() && cuts_.levels.front().takers == Takers::kCubes;
  return stated ? cuts_.levels.front() : *kWhole;
}

std::optional<int64_t> Partitioning::OutermostEdge(int position) const {
  for (const Level& level : cuts_.levels) {
    if (const auto edge = Find(level.edges, space_.axis(position))) return edge;
  }
  return std::nullopt;
}

Shape Partitioning::Leaf() const {
  std::vector<Shape::Dimension> dimensions = space_.shape().dimensions();
  for (const Level& level : cuts_.levels) {
    for (auto& [axis, extent] : dimensions) {
      if (const auto edge = Find(level.edges, axis)) extent = Extent::Static(*edge);
    }
  }
  return *Shape::Of(std::move(dimensions));
}

std::vector<Axis> Partitioning::OverhangingAxes() const {
  std::vector<Axis> axes;
  for (int i = 0; i < space_.rank(); ++i) {
    const int64_t edge = OutermostEdge(i).value_or(1);
    const bool dynamic = space_.shape()[i].extent.is_dynamic();
    if (dynamic ? edge > 1 : space_.size(i) % edge != 0) axes.push_back(space_.axis(i));
  }
  return axes;
}

std::string Partitioning::ToString() const {
  const auto row = [&](std::string_view title, const auto& cell) {
    std::string text = absl::StrFormat("%-6s", title);
    for (const Shape::Dimension& dimension : space_.shape().dimensions()) {
      absl::StrAppendFormat(&text, " %8s", cell(dimension));
    }
    return text + "\n";
  };
  std::string table =
      row("", [](const auto& dimension) { return dimension.axis.name(); }) +
      row("space", [](const auto& dimension) { return absl::StrCat(dimension.extent); });
  for (const Level& level : cuts_.levels) {
    table += row(NameOf(level.takers), [&](const auto& dimension) {
      const std::optional<int64_t> edge = Find(level.edges, dimension.axis);
      return edge ? absl::StrCat(*edge) : std::string("-");
    });
  }
  return table;
}

}  // namespace tilepool
