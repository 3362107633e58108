// Between a tensor of any layout and its elements as they travel: row-major, packed bytes.
//
// This is work on the tensor's device, and counts towards its team's share of that. So the caller
// must not hold a turn there.

#ifndef SERVER_TENSORS_TRANSFER_H_
#define SERVER_TENSORS_TRANSFER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "server/resources/still_wanted.h"
#include "server/tensors/runs.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Well inside a message's limit, and small enough to stay in a core's cache between copies.
inline constexpr int64_t kChunkBytes = int64_t{1} << 20;

// Takes the next bytes of a tensor. They may be its very storage, which they then keep alive, but
// which may be written once the sink has returned.
using ChunkSink = absl::FunctionRef<absl::Status(const absl::Cord& bytes)>;

// The elements that fill a chunk.
int64_t ChunkElementsOf(Dtype dtype);

// These three take no lock: the caller keeps writers away.
absl::Status ReadBox(const Tensor& tensor, const Box& box, std::string& bytes,
                     StillWanted still_wanted);
absl::Status ReadChunks(const Tensor& tensor, ChunkSink sink, StillWanted still_wanted);
// `target` is new, has the dtype and shape of `source`, and may be on another device.
absl::Status CopyElements(const Tensor& source, const Tensor& target, StillWanted still_wanted);

// Fills a new tensor from bytes that may be cut anywhere.
class TensorWriter {
 public:
  // `name` is for messages. Both arguments must outlive the writer.
  TensorWriter(const Tensor& tensor, std::string_view name);

  // Fails if the tensor has no room for all of `bytes`.
  absl::Status Append(std::string_view bytes, StillWanted still_wanted);
  absl::Status Append(const absl::Cord& bytes, StillWanted still_wanted);

  // Fails unless the tensor is full.
  [[nodiscard]] absl::Status Finish() const;

 private:
  // These two do not ask the scheduler. The second writes only the whole elements in `bytes`.
  absl::Status Write(std::string_view bytes);
  absl::Status WriteWhole(std::string_view bytes);
  [[nodiscard]] absl::Status WrongSize(std::string_view bound) const;

  const Tensor& tensor_;
  std::string_view name_;
  RunCursor cursor_;
  int64_t expected_bytes_;
  int64_t received_bytes_ = 0;
  std::string partial_element_;
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_TRANSFER_H_
