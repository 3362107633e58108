#include "core/space/launcher.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/status.h"

namespace tilepool {
namespace {

absl::Status CheckSizes(const Shape& shape, const std::vector<int64_t>& sizes) {
  if (std::cmp_not_equal(sizes.size(), shape.rank())) {
    return Invalid("there are %d sizes for %d axes", sizes.size(), shape.rank());
  }
  for (int i = 0; i < shape.rank(); ++i) {
    const auto& [axis, extent] = shape[i];
    if (sizes[i] < 0 || (!extent.is_dynamic() && extent != Extent::Static(sizes[i]))) {
      return Invalid("axis %v is %v, and cannot be launched at %d", axis, extent, sizes[i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Launcher> Launcher::Make(Partitioning partitioning, std::vector<int64_t> sizes,
                                        const DeviceLimits& device) {
  RETURN_IF_ERROR(CheckSizes(partitioning.space().shape(), sizes));
  const Leaf leaf = partitioning.cuts().leaf;
  if (leaf != Leaf::kAuto && std::ranges::count(device.leaves, leaf) == 0) {
    return absl::FailedPreconditionError(
        absl::StrFormat("%s has no %s leaf", device.name, NameOf(leaf)));
  }

  Launcher launcher;
  launcher.partitioning_ = std::move(partitioning);
  launcher.sizes_ = std::move(sizes);
  const Level& cubes = launcher.partitioning_.cubes();
  for (int i = 0; i < launcher.result_rank(); ++i) {
    launcher.tiles_ = SaturatingMultiply(launcher.tiles_, launcher.Count(i));
  }
  int64_t shared_steps = 1;
  for (int i = launcher.result_rank(); i < launcher.rank(); ++i) {
    launcher.splits_ = SaturatingMultiply(launcher.splits_, launcher.Runs(i));
    if (cubes.shared_by && launcher.Count(i) > shared_steps) {
      launcher.shared_axis_ = i;
      shared_steps = launcher.Count(i);
    }
  }
  const int64_t shares =
      SaturatingMultiply(launcher.tiles_, std::max(launcher.splits_, shared_steps));
  if (shares > device.most_shares) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the partitioning makes more than the %d tiles that %s can count",
                        device.most_shares, device.name));
  }
  launcher.stream_k_cubes_ = std::min(cubes.shared_by.value_or(0), shares);

  int64_t implied = launcher.tiles_;
  for (const AxisSize& count : cubes.across) implied = SaturatingMultiply(implied, count.size);
  launcher.grid_ = launcher.partitioning_.cuts().grid.value_or(cubes.shared_by.value_or(implied));
  return launcher;
}

int64_t Launcher::Edge(int position) const {
  const std::optional<int64_t> edge =
      position < result_rank()
          ? Find(partitioning_.cubes().edges, partitioning_.space().axis(position))
          : partitioning_.OutermostEdge(position);
  return std::max<int64_t>(1, std::min(edge.value_or(kTooMany), sizes_[position]));
}

int64_t Launcher::Count(int position) const {
  const int64_t count = CeilDivide(sizes_[position], Edge(position));
  return position < result_rank() ? count : std::max<int64_t>(count, 1);
}

int64_t Launcher::Runs(int position) const {
  const Axis& axis = partitioning_.space().axis(position);
  return std::min(Find(partitioning_.cubes().across, axis).value_or(1), Count(position));
}

bool Launcher::IsCut(int position) const {
  return position < result_rank() ? Count(position) > 1
                                  : Runs(position) > 1 || position == shared_axis_;
}

int64_t Launcher::partials() const {
  // Cube p keeps its share of tile t in place p + t, which no other share has.
  if (shared_axis_ >= 0 && stream_k_cubes_ > 1) return stream_k_cubes_ + tiles_ - 1;
  return splits_ > 1 ? splits_ * tiles_ : 0;
}

}  // namespace tilepool
