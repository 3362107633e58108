// Takes the arrays of a computation that comes over a stream.
#ifndef SERVER_RPC_UPLOAD_H_
#define SERVER_RPC_UPLOAD_H_

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "core/status.h"
#include "server/rpc/call.h"
#include "server/tensors/transfer.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

// Fills the inputs of a Job, or of anything else that has `input`, from the arrays of `computation`
// and then from chunks, until `receive` has no more.
template <typename Request>
absl::Status UploadChunks(Call call, const v1::Computation& computation, const auto& job,
                          Receive<Request> receive) {
  absl::flat_hash_map<std::string_view, TensorWriter> writers;
  for (int position = 0; position < computation.inputs_size(); ++position) {
    const v1::Input& input = computation.inputs(position);
    if (!input.has_array()) continue;
    const auto writer = writers.try_emplace(input.name(), job.input(position), input.name()).first;
    RETURN_IF_ERROR(writer->second.Append(input.array().data(), call.still_wanted));
  }
  for (Request request; receive(request);) {
    if (!request.has_chunk()) return Invalid("after its start, a stream may have only chunks");
    const auto writer = writers.find(request.chunk().name());
    if (writer == writers.end()) {
      return Invalid("a chunk is for \"%s\", which is no array among the inputs",
                     request.chunk().name());
    }
    RETURN_IF_ERROR(writer->second.Append(request.chunk().data(), call.still_wanted));
  }
  RETURN_IF_ERROR(call.still_wanted());
  for (const v1::Input& input : computation.inputs()) {
    if (!input.has_array()) continue;
    RETURN_IF_ERROR(writers.at(input.name()).Finish());
  }
  return absl::OkStatus();
}

}  // namespace tilepool

#endif  // SERVER_RPC_UPLOAD_H_
