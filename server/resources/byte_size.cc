#include "server/resources/byte_size.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/arithmetic.h"

namespace tilepool {
namespace {

struct Unit {
  std::string_view name;
  double bytes;
};

constexpr auto kUnits = std::to_array<Unit>({
    {.name = "TiB", .bytes = 0x1p40},
    {.name = "GiB", .bytes = 0x1p30},
    {.name = "MiB", .bytes = 0x1p20},
    {.name = "KiB", .bytes = 0x1p10},
    {.name = "TB", .bytes = 1e12},
    {.name = "GB", .bytes = 1e9},
    {.name = "MB", .bytes = 1e6},
    {.name = "kB", .bytes = 1e3},
    {.name = "B", .bytes = 1},
    {.name = "", .bytes = 1},
});

}  // namespace

std::optional<int64_t> ParseBytes(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view suffix = absl::StripAsciiWhitespace(text.substr(digits));
  double count = 0;
  if (!absl::SimpleAtod(text.substr(0, digits), &count)) return std::nullopt;
  for (const Unit& unit : kUnits) {
    if (absl::EqualsIgnoreCase(suffix, unit.name) && count * unit.bytes <= 0x1p62) {
      return std::llround(count * unit.bytes);
    }
  }
  return std::nullopt;
}

std::string DescribeBytes(int64_t bytes) {
  if (bytes == kTooMany) return "over 8 EiB";
  for (const Unit& unit : kUnits) {
    const double count = static_cast<double>(bytes) / unit.bytes;
    if (unit.name.ends_with("iB") && count >= 1) {
      return absl::StrFormat("%.4g %s (%d bytes)", count, unit.name, bytes);
    }
  }
  return absl::StrFormat("%d bytes", bytes);
}

}  // namespace tilepool
