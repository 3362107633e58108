#include "server/yaml_hints.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tilepool {
namespace {

constexpr auto kNoBreakSpaces = std::to_array<std::string_view>({"\u00A0", "\u2007", "\u202F"});
constexpr auto kOtherSpaces = std::to_array<std::string_view>(
    {"\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006", "\u2008", "\u2009",
     "\u200A", "\u200B", "\u205F", "\u2060", "\u3000"});

std::string_view WithoutComment(std::string_view line) {
  if (line.starts_with('#')) return "";
  return line.substr(0, std::min(line.find(" #"), line.find("\t#")));
}

// Windows-1252 and UTF-16 spell it with this one byte, which in UTF-8 never follows an ASCII one.
bool HasBareNoBreakSpace(std::string_view text) {
  const auto is_bare = [](char before, char byte) {
    return byte == '\xA0' && absl::ascii_isascii(before);
  };
  return text.starts_with('\xA0') || std::ranges::adjacent_find(text, is_bare) != text.end();
}

// Empty if the line has none.
std::string_view FaultOf(std::string_view line) {
  using std::operator""sv;
  // The dash of a list's item counts as indentation. The zero bytes are those of UTF-16.
  if (absl::StrContains(line.substr(0, line.find_first_not_of(" \t-\0"sv)), '\t')) {
    return "is indented with a tab, which YAML does not allow: use spaces";
  }
  const std::string_view content = WithoutComment(line);
  const auto is_there = [&](std::string_view space) { return absl::StrContains(content, space); };
  if (std::ranges::any_of(kNoBreakSpaces, is_there) || HasBareNoBreakSpace(content)) {
    return "has a no-break space, as text from a web page may: replace it with a plain space";
  }
  if (std::ranges::any_of(kOtherSpaces, is_there)) {
    return "has a Unicode space, which may have no width: type the line again";
  }
  return line.starts_with("```") ? "is a Markdown code fence: remove it" : "";
}

}  // namespace

std::optional<std::string> HintFor(std::string_view yaml) {
  int number = 0;
  for (const std::string_view line : absl::StrSplit(yaml, '\n')) {
    ++number;
    if (const std::string_view fault = FaultOf(line); !fault.empty()) {
      return absl::StrCat("Line ", number, " ", fault);
    }
  }
  return std::nullopt;
}

}  // namespace tilepool
