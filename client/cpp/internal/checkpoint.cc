#include "client/cpp/internal/checkpoint.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cpp/internal/bytes.h"

namespace tilepool::client::internal {
namespace {

using Path = std::filesystem::path;

bool HasEnding(const Path& path, std::string_view ending) {
  return absl::EndsWithIgnoreCase(path.native(), ending);
}

// All the files of a GGUF checkpoint that llama.cpp has split, given any: NAME-00001-of-00003.gguf.
std::vector<Path> PartsOf(const Path& path) {
  const std::string stem = path.stem();
  const std::vector<std::string_view> words = absl::StrSplit(stem, '-');
  const auto is_number = [&](size_t from_end) {
    const std::string_view word = words[words.size() - from_end];
    return word.size() == 5 && std::ranges::all_of(word, absl::ascii_isdigit);
  };
  int count = 0;
  if (words.size() < 4 || !is_number(3) || words[words.size() - 2] != "of" || !is_number(1) ||
      !absl::SimpleAtoi(words.back(), &count) || count == 0) {
    return {path};
  }
  const std::string name = absl::StrJoin(words.begin(), words.end() - 3, "-");
  std::vector<Path> parts;
  for (int part = 1; part <= count; ++part) {
    parts.push_back(path.parent_path() / absl::StrFormat("%s-%05d-of-%05d%s", name, part, count,
                                                         path.extension().native()));
  }
  return parts;
}

CheckpointEntries Joined(const std::vector<Path>& files, CheckpointEntries (*read)(const Path&)) {
  std::vector<CheckpointEntry> all;
  std::map<std::string, Path> homes;
  for (const Path& file : files) {
    CheckpointEntries entries = read(file);
    if (!entries.ok()) return entries;
    for (CheckpointEntry& entry : *entries) {
      const auto [home, is_new] = homes.try_emplace(entry.key, file);
      if (!is_new)
        return CannotLoad(file, absl::StrCat(home->second.native(), " has ", entry.key, " too"));
      all.push_back(std::move(entry));
    }
  }
  return all;
}

// Hidden files, such as macOS leaves beside each, do not count.
CheckpointEntries EntriesInFolder(const Path& folder) {
  for (const std::string_view ending : {".safetensors.index.json", ".safetensors", ".gguf"}) {
    std::set<Path> found;
    std::error_code error;
    for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
         next.increment(error)) {
      const Path& path = next->path();
      if (HasEnding(path, ending) && !path.filename().native().starts_with('.'))
        found.insert(ending == ".gguf" ? PartsOf(path).front() : path);
    }
    if (error) return CannotLoad(folder, error.message());
    if (found.size() > 1 && ending != ".safetensors")
      return CannotLoad(folder, absl::StrCat("it has several ", ending, " files: name one"));
    if (!found.empty()) return Joined({found.begin(), found.end()}, EntriesOf);
  }
  return CannotLoad(folder, "it has no .safetensors or .gguf file");
}

CheckpointEntries UncheckedEntriesOf(const Path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return EntriesInFolder(path);
  if (error) return CannotLoad(path, error.message());
  if (HasEnding(path, ".safetensors")) return SafetensorsEntriesOf(path);
  if (HasEnding(path, ".json")) return ShardedEntriesOf(path);
  if (HasEnding(path, ".gguf")) return Joined(PartsOf(path), GgufEntriesOf);
  return CannotLoad(path, "it is no .safetensors file, index of such files, .gguf file or folder");
}

}  // namespace

absl::Status CannotLoad(const std::filesystem::path& path, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("cannot load ", path.native(), ": ", cause));
}

CheckpointEntries EntriesOf(const std::filesystem::path& path) {
  CheckpointEntries entries = UncheckedEntriesOf(path);
  if (!entries.ok()) return entries;
  for (const CheckpointEntry& entry : *entries) {
    std::error_code error;
    const auto size = static_cast<int64_t>(std::filesystem::file_size(entry.path, error));
    if (error || entry.offset < 0 || entry.offset > size || entry.bytes > size - entry.offset)
      return CannotLoad(entry.path, absl::StrCat("it ends before ", entry.key, " does"));
  }
  return entries;
}

absl::Status ReadEntry(const CheckpointEntry& entry,
                       absl::FunctionRef<bool(const absl::Cord&)> send) {
  std::ifstream file(entry.path, std::ios::binary);
  file.seekg(entry.offset);
  std::string chunk;
  for (int64_t left = entry.bytes; left > 0;) {
    chunk.resize(std::min<size_t>(left, kChunkBytes));
    if (!file.read(chunk.data(), std::ssize(chunk)))
      return CannotLoad(entry.path, "it has been cut short");
    left -= std::ssize(chunk);
    if (!SendChunks(chunk, send)) break;
  }
  return absl::OkStatus();
}

}  // namespace tilepool::client::internal
