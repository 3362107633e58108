#include "client/cpp/plan.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cpp/partitioning.h"

namespace tilepool::client {
namespace {

using Row = std::vector<std::string>;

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

// Such as "1-3,7".
std::string Describe(const std::vector<int>& lines) {
  std::vector<std::string> spans;
  for (size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    while (last + 1 < lines.size() && lines[last + 1] == lines[last] + 1) ++last;
    spans.push_back(first == last ? absl::StrCat(lines[first])
                                  : absl::StrCat(lines[first], "-", lines[last]));
  }
  return absl::StrJoin(spans, ",");
}

Row TimingOf(const Kernel& kernel) {
  const double seconds = kernel.seconds.value_or(0);
  if (seconds == 0) return {"0.000 ms", ""};
  return {absl::StrFormat("%.3f ms", seconds * 1e3),
          absl::StrFormat("%.1f Gop/s %.1f GB/s",
                          static_cast<double>(kernel.operations) * 1e-9 / seconds,
                          static_cast<double>(kernel.bytes) * 1e-9 / seconds)};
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
  return {Describe(kernel.lines),
          kernel.result,
          kernel.family,
          absl::StrJoin(extents, " "),
          absl::StrCat(kernel.grid),
          NameOf(kernel.leaf, {"auto", "fma", "mma", "wgmma"}),
          levels.empty() ? "uncut" : levels};
}

}  // namespace

std::string ToString(const Plan& plan) {
  std::vector<Row> rows = {{"lines", "result", "family", "space", "grid", "leaf", "partitioning"}};
  for (const Kernel& kernel : plan.kernels) rows.push_back(Describe(kernel));
  if (!plan.kernels.empty() && plan.kernels[0].seconds) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const Row timing = i == 0 ? Row{"time", "rate"} : TimingOf(plan.kernels[i - 1]);
      rows[i].insert(rows[i].begin() + 1, timing.begin(), timing.end());
    }
  }
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) row[i].resize(widths[i], ' ');
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(absl::StrJoin(row, "  ")), "\n");
  }
  if (plan.omitted_kernels > 0)
    absl::StrAppend(&table, "and ", plan.omitted_kernels, " more kernels\n");
  absl::StrAppend(&table, "on ", plan.device, ", ", plan.workspace_bytes, " bytes of workspace");
  for (const Kernel& kernel : plan.kernels) {
    for (const std::string& note : kernel.notes)
      absl::StrAppend(&table, "\n", kernel.result, ": ", note);
  }
  return table;
}

}  // namespace tilepool::client
