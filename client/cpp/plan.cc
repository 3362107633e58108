#include "client/cpp/plan.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/partitioning.h"

namespace tilepool::client {
namespace {

constexpr size_t kColumns = 6;
using Row = std::array<std::string, kColumns>;

// A newer server may send a value that this client has no name for.
template <typename Enum>
std::string NameOf(Enum value, const std::vector<std::string_view>& names) {
  const auto index = static_cast<size_t>(value);
  return index < names.size() ? std::string(names[index]) : absl::StrCat(index);
}

std::string Describe(const AxisSizes& sizes) {
  return absl::StrCat("(", absl::StrJoin(sizes, ", ", absl::PairFormatter("=")), ")");
}

std::string Describe(const Level& level) {
  std::string text =
      NameOf(level.takers, {"", "cubes", "walk", "planes", "units"}) + Describe(level.edges);
  if (!level.across.empty()) absl::StrAppend(&text, ".across", Describe(level.across));
  for (const std::string& axis : level.reversed) absl::StrAppend(&text, ".reversed('", axis, "')");
  if (level.shared_by) absl::StrAppend(&text, ".shared_by(", *level.shared_by, ")");
  if (level.swizzle) absl::StrAppend(&text, ".swizzled(", *level.swizzle, ")");
  if (level.stages) absl::StrAppend(&text, ".stages(", *level.stages, ")");
  if (level.fillers) absl::StrAppend(&text, ".filled_by(", *level.fillers, ")");
  if (level.delivery != Delivery::kAuto) {
    absl::StrAppend(&text, ".delivery('", NameOf(level.delivery, {"", "sync", "async", "tma"}),
                    "')");
  }
  return text;
}

Row Describe(const Kernel& kernel) {
  std::vector<std::string> extents;
  for (const auto& [axis, extent] : kernel.space.extents) {
    const bool dynamic = kernel.space.dynamic && absl::c_linear_search(*kernel.space.dynamic, axis);
    extents.push_back(absl::StrCat(axis, "=", extent, dynamic ? "(dynamic)" : ""));
  }
  const std::string levels =
      absl::StrJoin(kernel.partitioning.levels, " ",
                    [](std::string* text, const Level& level) { *text += Describe(level); });
  return {kernel.result,
          kernel.family,
          absl::StrJoin(extents, " "),
          absl::StrCat(kernel.grid),
          NameOf(kernel.leaf, {"auto", "fma", "mma", "wgmma"}),
          levels.empty() ? "uncut" : levels};
}

}  // namespace

std::string ToString(const Plan& plan) {
  std::vector<Row> rows = {{"result", "family", "space", "grid", "leaf", "partitioning"}};
  for (const Kernel& kernel : plan.kernels) rows.push_back(Describe(kernel));
  std::array<size_t, kColumns> widths = {};
  for (const Row& row : rows) {
    for (size_t i = 0; i < kColumns; ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (Row& row : rows) {
    for (size_t i = 0; i < kColumns; ++i) row[i].resize(widths[i], ' ');
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(absl::StrJoin(row, "  ")), "\n");
  }
  return absl::StrCat(table, "on ", plan.device, ", ", plan.workspace_bytes, " bytes of workspace");
}

}  // namespace tilepool::client
