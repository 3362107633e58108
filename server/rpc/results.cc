#include "server/rpc/results.h"

#include <algorithm>
#include <string>

#include "core/status.h"
#include "server/rpc/encode.h"
#include "server/tensors/transfer.h"

namespace tilepool {
namespace {

// Bounds on what a result takes in a message, besides its name and its elements.
constexpr int64_t kBytesPerResult = 160;
constexpr int64_t kBytesPerDimension = 20;  // Its extent and its stride.

bool TakeRoom(const Job::Result& result, int64_t& room) {
  const int64_t bytes = StorageBytesOf(result.tensor.type);
  if (bytes > room) return false;
  room -= bytes;
  return true;
}

absl::Status EncodeAsTensor(const Job::Result& result, NewHandles& handles, v1::Tensor& message) {
  std::string handle(result.handle);
  if (result.fate != Job::Fate::kResident) {
    ASSIGN_OR_RETURN(handle, handles.Add(result.tensor));
  }
  EncodeTensor(result.tensor, handle, message);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> RoomForElements(absl::Span<const Job::Result> results) {
  int64_t room = kMostMessageBytes;
  for (const Job::Result& result : results) {
    room -= kBytesPerResult + std::ssize(result.name) +
            (kBytesPerDimension * result.tensor.type.layout.rank());
  }
  if (room >= 0) return room;
  return absl::ResourceExhaustedError(
      absl::StrFormat("%d outputs are too many for one response of %d bytes: use RunStream",
                      results.size(), kMostMessageBytes));
}

int64_t CountOversized(absl::Span<const Job::Result> results, int64_t room) {
  return std::ranges::count_if(results, [&](const Job::Result& result) {
    return result.fate == Job::Fate::kSent && !TakeRoom(result, room);
  });
}

absl::Status EncodeResults(absl::Span<const Job::Result> results, int64_t room, NewHandles& handles,
                           google::protobuf::RepeatedPtrField<v1::Result>& messages,
                           StillWanted still_wanted) {
  for (const Job::Result& result : results) {
    const TensorType& type = result.tensor.type;
    v1::Result& message = *messages.Add();
    message.set_name(result.name);
    if (result.fate != Job::Fate::kSent) {
      RETURN_IF_ERROR(EncodeAsTensor(result, handles, *message.mutable_tensor()));
    } else if (!TakeRoom(result, room)) {
      RETURN_IF_ERROR(EncodeAsTensor(result, handles, *message.mutable_oversized()));
    } else {
      v1::Array& array = *message.mutable_array();
      EncodeType(type.dtype, type.layout.shape(), array);
      RETURN_IF_ERROR(
          ReadBox(result.tensor, Box::Whole(type.layout), *array.mutable_data(), still_wanted));
    }
  }
  return absl::OkStatus();
}

absl::Status ResultStream::SendBeforeRun() {
  for (const Job::Result& result : results_) {
    if (!blocks_ || result.fate != Job::Fate::kSent) continue;
    RETURN_IF_ERROR(SendArrayHeader(result));
  }
  return absl::OkStatus();
}

absl::Status ResultStream::SendAfterSlice(absl::Span<const FinishedTile> tiles, double progress) {
  for (const FinishedTile& tile : tiles) {
    const Job::Result& result = results_[tile.output];
    if (result.fate != Job::Fate::kSent) continue;
    RETURN_IF_ERROR(SendBlocks(result, {.origin = tile.origin, .shape = tile.shape}));
  }
  return progress < 1 ? SendProgress(progress) : absl::OkStatus();
}

absl::Status ResultStream::SendAfterRun(NewHandles& handles) {
  RETURN_IF_ERROR(SendProgress(1));
  for (const Job::Result& result : results_) {
    if (result.fate != Job::Fate::kSent) {
      v1::Result& message = *response_.mutable_result();
      message.Clear();
      message.set_name(result.name);
      RETURN_IF_ERROR(EncodeAsTensor(result, handles, *message.mutable_tensor()));
      RETURN_IF_ERROR(send_(response_));
    } else if (!blocks_) {
      RETURN_IF_ERROR(SendArrayHeader(result));
      RETURN_IF_ERROR(SendChunks(result));
    } else if (!result.is_streamed) {
      RETURN_IF_ERROR(SendBlocks(result, Box::Whole(result.tensor.type.layout)));
    }
  }
  return absl::OkStatus();
}

absl::Status ResultStream::SendArrayHeader(const Job::Result& result) {
  v1::Result& message = *response_.mutable_result();
  message.set_name(result.name);
  EncodeType(result.tensor.type.dtype, result.tensor.type.layout.shape(), *message.mutable_array());
  return send_(response_);
}

absl::Status ResultStream::SendChunks(const Job::Result& result) {
  v1::Chunk& chunk = *response_.mutable_chunk();
  chunk.set_name(result.name);
  const auto send = [&](const absl::Cord& bytes) {
    chunk.set_data(bytes);
    return send_(response_);
  };
  return ReadChunks(result.tensor, send, still_wanted_);
}

absl::Status ResultStream::SendBlocks(const Job::Result& result, const Box& box) {
  const Dtype dtype = result.tensor.type.dtype;
  v1::Block& block = *response_.mutable_block();
  block.set_name(result.name);
  return SplitBox(box, ChunkElementsOf(dtype), [&](const Box& part) {
    block.mutable_origin()->Assign(part.origin.begin(), part.origin.end());
    EncodeType(dtype, part.shape, *block.mutable_array());
    RETURN_IF_ERROR(
        ReadBox(result.tensor, part, *block.mutable_array()->mutable_data(), still_wanted_));
    return send_(response_);
  });
}

absl::Status ResultStream::SendProgress(double progress) {
  if (!progress_) return absl::OkStatus();
  response_.set_progress(progress);
  return send_(response_);
}

}  // namespace tilepool
