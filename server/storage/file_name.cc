#include "server/storage/file_name.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tilepool {
namespace {

constexpr size_t kKeyDigits = 32;

// By state.
constexpr auto kEndings =
    std::to_array<std::string_view>({"safetensors", "unsaved.safetensors", "aside"});

bool IsHexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits && std::ranges::all_of(text, absl::ascii_isxdigit);
}

// The words between hyphens, and the ending.
std::pair<std::vector<std::string_view>, std::string_view> PartsOf(std::string_view text) {
  const std::pair<std::string_view, std::string_view> halves =
      absl::StrSplit(text, absl::MaxSplits('.', 1));
  return {absl::StrSplit(halves.first, '-'), halves.second};
}

}  // namespace

std::string KeyOf(std::string_view name) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(name.data()), name.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), kKeyDigits / 2});
}

std::optional<FileName> FileName::Parse(std::string_view text) {
  const auto [words, ending] = PartsOf(text);
  const auto* state = std::ranges::find(kEndings, ending);
  if (state == kEndings.end() || words.size() != 3) return std::nullopt;
  FileName name{.key = std::string(words[0]),
                .version = std::string(words[2]),
                .state = static_cast<State>(state - kEndings.begin())};
  const bool is_ours = IsHexadecimal(name.key, kKeyDigits) &&
                       IsHexadecimal(name.version, kVersionDigits) &&
                       absl::SimpleAtoi(words[1], &name.sequence) && name.ToString() == text;
  return is_ours ? std::optional(std::move(name)) : std::nullopt;
}

std::string FileName::ToString() const {
  return absl::StrCat(key, "-", sequence, "-", version, ".", kEndings[static_cast<size_t>(state)]);
}

std::optional<UndoName> UndoName::Parse(std::string_view text) {
  const std::vector<std::string_view> words = PartsOf(text).first;
  UndoName name;
  const bool is_ours = words.size() == 2 && absl::SimpleAtoi(words[0], &name.first) &&
                       absl::SimpleAtoi(words[1], &name.last) && name.ToString() == text;
  return is_ours ? std::optional(name) : std::nullopt;
}

std::string UndoName::ToString() const { return absl::StrCat(first, "-", last, ".undo"); }

}  // namespace tilepool
