// Where the tensors of a checkpoint lie: in a safetensors file, its shards, or a GGUF file.

#ifndef CLIENT_CPP_INTERNAL_CHECKPOINT_H_
#define CLIENT_CPP_INTERNAL_CHECKPOINT_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/array.h"
#include "client/cpp/dtype.h"

namespace tilepool::client::internal {

// One tensor, whose bytes in the file are those that travel.
struct CheckpointEntry {
  std::string key;
  std::filesystem::path path;
  int64_t offset = 0;
  int64_t bytes = 0;
  Dtype dtype = Dtype::kU8;
  Shape shape;
};

using CheckpointEntries = absl::StatusOr<std::vector<CheckpointEntry>>;

// `path` is a file of tensors, an index of shards, or a folder that has one checkpoint.
CheckpointEntries EntriesOf(const std::filesystem::path& path);

// Passes its bytes on in pieces of at most kChunkBytes, until `send` returns false.
absl::Status ReadEntry(const CheckpointEntry& entry,
                       absl::FunctionRef<bool(const absl::Cord&)> send);

// The formats. They do not check that the entries lie inside their files.
CheckpointEntries SafetensorsEntriesOf(const std::filesystem::path& path);
CheckpointEntries ShardedEntriesOf(const std::filesystem::path& index);
CheckpointEntries GgufEntriesOf(const std::filesystem::path& path);

// INVALID_ARGUMENT: "cannot load PATH: CAUSE".
absl::Status CannotLoad(const std::filesystem::path& path, std::string_view cause);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_CHECKPOINT_H_
