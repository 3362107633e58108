// The safetensors format, and the index of a checkpoint that has several such files.

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/checkpoint.h"
#include "nlohmann/json.hpp"

namespace tilepool::client::internal {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMostHeaderBytes = 100'000'000;  // The format's own limit.

std::optional<Dtype> DtypeOfCode(const std::string& code) {
  if (code == "F4") return Dtype::kF4e2m1;
  const std::string name = absl::StrReplaceAll(code, {{"_", ""}});
  for (int number = v1::DTYPE_F64; number <= v1::Dtype_MAX; ++number) {
    const auto dtype = static_cast<Dtype>(number);
    if (Bits(dtype) >= 8 && absl::EqualsIgnoreCase(Name(dtype), name)) return dtype;
  }
  return std::nullopt;
}

// Throws if a field is missing, or is of another type. The tensors' bytes begin at `start`.
absl::StatusOr<CheckpointEntry> EntryIn(const std::filesystem::path& path, const std::string& key,
                                        const Json& about, int64_t start) {
  const auto code = about.at("dtype").get<std::string>();
  const std::optional<Dtype> dtype = DtypeOfCode(code);
  if (!dtype) return CannotLoad(path, absl::StrCat(key, " has the unsupported dtype ", code));
  const auto shape = about.at("shape").get<Shape>();
  const auto [begin, end] = about.at("data_offsets").get<std::pair<int64_t, int64_t>>();
  const absl::StatusOr<int64_t> bytes = WireBytes(*dtype, shape);
  if (!bytes.ok() || begin < 0 || end < begin || end - begin != *bytes || begin > INT64_MAX - start)
    return CannotLoad(path, absl::StrCat("the shape and the offsets of ", key, " disagree"));
  return CheckpointEntry{.key = key,
                         .path = path,
                         .offset = start + begin,
                         .bytes = *bytes,
                         .dtype = *dtype,
                         .shape = shape};
}

}  // namespace

CheckpointEntries SafetensorsEntriesOf(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return CannotLoad(path, std::generic_category().message(errno));
  uint64_t length = 0;
  file.read(reinterpret_cast<char*>(&length), sizeof length);
  std::string text(length <= kMostHeaderBytes ? length : 0, '\0');
  if (!file.read(text.data(), std::ssize(text)) || !text.starts_with('{'))
    return CannotLoad(path, "it does not begin with a safetensors header");

  std::vector<CheckpointEntry> entries;
  try {
    const Json header = Json::parse(text);
    for (const auto& [key, about] : header.items()) {
      if (key == "__metadata__") continue;
      absl::StatusOr<CheckpointEntry> entry = EntryIn(path, key, about, file.tellg());
      if (!entry.ok()) return entry.status();
      entries.push_back(*std::move(entry));
    }
  } catch (const Json::exception& error) {
    return CannotLoad(path, absl::StrCat("its header is damaged: ", error.what()));
  }
  std::ranges::stable_sort(entries, {}, &CheckpointEntry::offset);
  return entries;
}

CheckpointEntries ShardedEntriesOf(const std::filesystem::path& index) {
  std::map<std::string, std::string> shards;  // By key.
  try {
    Json::parse(std::ifstream(index)).at("weight_map").get_to(shards);
  } catch (const Json::exception&) {
    return CannotLoad(index, "it is no index of shards: it has no weight_map");
  }
  std::set<std::string> names;
  for (const auto& [key, name] : shards) names.insert(name);

  std::vector<CheckpointEntry> all;
  for (const std::string& name : names) {
    const std::filesystem::path shard = name;
    if (shard.is_absolute() || std::ranges::count(shard, "..") > 0)
      return CannotLoad(index, absl::StrCat("it names ", name, ", which is outside its folder"));
    CheckpointEntries entries = SafetensorsEntriesOf(index.parent_path() / shard);
    if (!entries.ok()) return entries;
    for (CheckpointEntry& entry : *entries) {
      const auto wanted = shards.find(entry.key);
      if (wanted == shards.end() || wanted->second != name) continue;
      shards.erase(wanted);
      all.push_back(std::move(entry));
    }
  }
  if (shards.empty()) return all;
  const auto& [key, name] = *shards.begin();
  return CannotLoad(index, absl::StrCat("it says that ", name, " has ", key, ", but it does not"));
}

}  // namespace tilepool::client::internal
