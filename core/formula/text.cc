#include "core/formula/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr Character kMalformed = {.code = 0xFFFD, .bytes = 1};
constexpr char32_t kByteOrderMark = 0xFEFF;

// How many characters an error shows on each side of its place.
constexpr size_t kContext = 60;

struct Codes {
  char32_t first;
  char32_t last;
};

// The blocks of punctuation and symbols that get pasted into formulas, such as × and −. Any other
// character outside ASCII counts as a letter.
constexpr auto kNotLetters = std::to_array<Codes>({
    {0x80, 0xA9},       {0xAB, 0xB4},     {0xB6, 0xB9},     {0xBB, 0xBF},     {0xD7, 0xD7},
    {0xF7, 0xF7},       {0x2000, 0x2070}, {0x2074, 0x207E}, {0x2080, 0x208F}, {0x20A0, 0x20CF},
    {0x2190, 0x2BFF},   {0x2E00, 0x2E7F}, {0x3000, 0x3004}, {0x3008, 0x3020}, {0xD800, 0xF8FF},
    {0xFE10, 0xFE6F},   {0xFEFF, 0xFF20}, {0xFF3B, 0xFF3E}, {0xFF5B, 0xFF65}, {0xFFE0, 0xFFFF},
    {0x1F000, 0x1FAFF},
});

bool EndsLine(std::string_view text, size_t place) {
  return text[place] == '\n' || (text[place] == '\r' && text.substr(place + 1, 1) != "\n");
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const int bytes = std::countl_one(lead);
  if (bytes == 0) return {.code = lead, .bytes = 1};
  if (bytes == 1 || bytes > 4 || std::cmp_greater(bytes, text.size())) return kMalformed;
  char32_t code = lead & (0x7FU >> bytes);
  for (int i = 1; i < bytes; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0) != 0x80) return kMalformed;
    code = (code << 6) | (next & 0x3F);
  }
  return code < 0x80 ? kMalformed : Character{.code = code, .bytes = bytes};
}

bool IsSpace(char32_t code) {
  return code == ' ' || code == '\t' || code == '\f' || code == '\v' || code == 0xA0 ||
         (code >= 0x2000 && code <= 0x200A) || code == 0x202F || code == 0x3000 ||
         code == kByteOrderMark;
}

bool IsLetter(char32_t code) {
  if (code < 0x80) return absl::ascii_isalpha(code) || code == '_';
  return std::ranges::none_of(
      kNotLetters, [&](Codes codes) { return codes.first <= code && code <= codes.last; });
}

int CountLineEnds(std::string_view text, size_t begin, size_t end) {
  int count = 0;
  for (size_t i = begin; i < end; ++i) count += EndsLine(text, i) ? 1 : 0;
  return count;
}

absl::Status ErrorAt(std::string_view text, size_t place, std::string_view cause) {
  int line = 1;
  size_t begin = 0;
  for (size_t i = 0; i < place; ++i) {
    if (EndsLine(text, i)) {
      ++line;
      begin = i + 1;
    }
  }
  const size_t end = std::min(text.find_first_of("\r\n", begin), text.size());

  std::vector<std::string_view> characters;
  size_t column = 0;
  for (size_t i = begin; i < end && characters.size() < column + kContext;) {
    const auto [code, bytes] = FirstCharacter(text.substr(i));
    if (code != kByteOrderMark) {
      const bool printable = code >= ' ' && code != kMalformed.code;
      characters.push_back(printable ? text.substr(i, bytes) : " ");
      if (i < place) ++column;
    }
    i += bytes;
  }
  size_t first = column > kContext ? column - kContext : 0;
  while (first < column && characters[first] == " ") ++first;
  std::string shown;
  for (size_t i = first; i < characters.size(); ++i) shown += characters[i];
  return Invalid("line %d, column %d: %s\n  %s\n  %s^", line, column + 1, cause, shown,
                 std::string(column - first, ' '));
}

}  // namespace tilepool
