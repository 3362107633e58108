#include "server/storage/header.h"

#include <array>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "nlohmann/json.hpp"
#include "server/storage/checksum.h"

namespace tilepool {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "1";
// Quotes inside a JSON string are escaped, so no name can spell this.
constexpr std::string_view kHeaderChecksumKey = R"("header_xxh3":")";

// Empty for the packed types, which are stored as plain bytes.
std::string SafetensorsNameOf(Dtype dtype) {
  if (BitsOf(dtype) < 8) return "";
  std::string name = absl::AsciiStrToUpper(NameOf(dtype));
  return name.starts_with("F8") ? name.insert(2, "_") : name;
}

// The checksum covers the text with zeros in its own place. Returns the text with it put there.
std::optional<std::string> Sealed(std::string text) {
  const size_t key = text.find(kHeaderChecksumKey);
  if (key == std::string::npos) return std::nullopt;
  const size_t place = key + kHeaderChecksumKey.size();
  Checksum checksum;
  checksum.Add(text.replace(place, Checksum::kDigits, Checksum::kDigits, '0'));
  return text.replace(place, Checksum::kDigits, checksum.digits());
}

// Throws if a field is missing, or is of another type.
absl::StatusOr<Header> HeaderOf(const Json& metadata) {
  const auto field = [&](const char* key) { return metadata.at(key).get<std::string>(); };
  if (field("tilepool_format") != kFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("a later release of tilepool stored it, in format ", field("tilepool_format"),
                     ", and this one reads format ", kFormat));
  }
  const std::optional<Dtype> dtype = DtypeNamed(field("dtype"));
  absl::StatusOr<Layout> layout =
      Layout::Tiled(Json::parse(field("shape")).get<Sizes>(),
                    Json::parse(field("tiles")).get<std::vector<Sizes>>());
  if (!dtype || !layout.ok()) return absl::DataLossError("its header describes no tensor");
  return Header{.description = {.name = field("name"),
                                .type = {.dtype = *dtype, .layout = *std::move(layout)},
                                .read_only = field("read_only") == "true",
                                .device = field("device")},
                .data_checksum = field("data_xxh3")};
}

}  // namespace

std::string EncodeHeader(const Header& header) {
  const auto& [name, type, read_only, device] = header.description;
  const int64_t bytes = header.description.data_bytes();
  const std::string code = SafetensorsNameOf(type.dtype);
  const Json json = {{"__metadata__",
                      {{"tilepool_format", kFormat},
                       {"name", name},
                       {"dtype", NameOf(type.dtype)},
                       {"shape", Json(type.layout.shape()).dump()},
                       {"tiles", Json(type.layout.tiles()).dump()},
                       {"read_only", read_only ? "true" : "false"},
                       {"device", device},
                       {"data_xxh3", header.data_checksum},
                       {"header_xxh3", std::string(Checksum::kDigits, '0')}}},
                     {"tensor",
                      {{"dtype", code.empty() ? "U8" : code},
                       {"shape", code.empty() ? Sizes{bytes} : type.layout.shape()},
                       {"data_offsets", {0, bytes}}}}};
  std::string text = json.dump();
  text.resize(RoundUp(std::ssize(text), kLengthBytes), ' ');
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()});
  return std::string(length.data(), length.size()) + Sealed(std::move(text)).value_or("");
}

absl::StatusOr<Header> DecodeHeader(std::string_view text) {
  if (Sealed(std::string(text)) != text) {
    return absl::DataLossError("its header does not match its checksum");
  }
  try {
    return HeaderOf(Json::parse(text).at("__metadata__"));
  } catch (const Json::exception&) {
    return absl::DataLossError("its header lacks a field");
  }
}

}  // namespace tilepool
