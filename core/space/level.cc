#include "core/space/level.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr auto kTakersNames = std::to_array<std::string_view>({"cubes", "walk", "planes", "units"});
constexpr auto kLeafNames = std::to_array<std::string_view>({"auto", "fma", "mma", "wgmma"});
constexpr auto kDeliveryNames = std::to_array<std::string_view>({"auto", "sync", "async", "tma"});

std::string Join(const std::vector<AxisSize>& sizes) {
  return absl::StrJoin(sizes, ", ", [](std::string* text, const AxisSize& entry) {
    absl::StrAppend(text, entry.axis, "=", entry.size);
  });
}

// The first rule that the edges or counts `sizes` break, or nothing.
std::string FaultIn(const std::vector<AxisSize>& sizes) {
  absl::flat_hash_set<std::string_view> seen;
  for (const auto& [axis, size] : sizes) {
    if (size < 1) return absl::StrFormat("axis %v needs a positive number, not %d", axis, size);
    if (!seen.insert(axis.name()).second) return absl::StrFormat("axis %v is given twice", axis);
  }
  return "";
}

std::string FaultIn(const Level& level) {
  for (const auto* sizes : {&level.edges, &level.across}) {
    if (std::string fault = FaultIn(*sizes); !fault.empty()) return fault;
  }
  if (level.takers != Takers::kCubes &&
      (!level.across.empty() || level.shared_by || level.swizzle || !level.reversed.empty())) {
    return "across, shared_by, swizzled and reversed are options of cubes";
  }
  if (level.takers != Takers::kWalk &&
      (level.stages || level.delivery != Delivery::kAuto || level.fillers)) {
    return "stages, delivery and filled_by are options of a walk";
  }
  if (level.shared_by && !level.across.empty()) return "shared_by excludes across";
  if (level.shared_by.value_or(1) < 1) return "shared_by needs a positive number";
  if (level.swizzle.value_or(1) < 1) return "swizzled needs a positive width";
  if (level.stages.value_or(1) < 1) return "stages needs a positive number";
  if (level.fillers.value_or(0) < 0) return "filled_by cannot be negative";
  return "";
}

}  // namespace

std::string_view NameOf(Takers takers) { return kTakersNames[static_cast<size_t>(takers)]; }

std::string_view NameOf(Leaf leaf) { return kLeafNames[static_cast<size_t>(leaf)]; }

absl::Status Level::Validate() const {
  const std::string fault = FaultIn(*this);
  return fault.empty() ? absl::OkStatus() : Invalid("%s, in %s", fault, ToString());
}

std::string Level::ToString() const {
  std::string text = absl::StrCat(NameOf(takers), "(", Join(edges), ")");
  if (!across.empty()) absl::StrAppend(&text, ".across(", Join(across), ")");
  if (shared_by) absl::StrAppend(&text, ".shared_by(", *shared_by, ")");
  for (const Axis& axis : reversed) absl::StrAppend(&text, ".reversed(\"", axis, "\")");
  if (swizzle) absl::StrAppend(&text, ".swizzled(", *swizzle, ")");
  if (stages) absl::StrAppend(&text, ".stages(", *stages, ")");
  if (delivery != Delivery::kAuto) {
    absl::StrAppend(&text, ".delivery(\"", kDeliveryNames[static_cast<size_t>(delivery)], "\")");
  }
  if (fillers) absl::StrAppend(&text, ".filled_by(", *fillers, ")");
  return text;
}

}  // namespace tilepool
