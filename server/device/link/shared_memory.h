// All that the server and one GPU's worker share, and how the worker is given it.

#ifndef SERVER_DEVICE_LINK_SHARED_MEMORY_H_
#define SERVER_DEVICE_LINK_SHARED_MEMORY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/jit/file.h"
#include "server/device/link/mailbox.h"

namespace tilepool {

// The worker is the server's own program, started with this argument and these descriptors.
inline constexpr std::string_view kWorkerMode = "--internal_gpu_worker";
inline constexpr int kSharedMemoryDescriptor = 3;
// A socket of packets. Either side's end is the end of the worker.
inline constexpr int kLifelineDescriptor = 4;

// The first byte of a packet from the worker. A text follows.
enum class Notice : char {
  kLog = 'L',
  kFault = 'F',  // The GPU has faulted or hung, and the worker exits.
};

// A **lane** serves one of the server's threads at a time, and has a thread of its own in the
// worker.
struct SharedMemory {
  static constexpr size_t kLanes = 8;
  // The server fills or empties one, while the next is being queued and the last crosses the bus.
  static constexpr size_t kBuffersInLane = 3;
  static constexpr int64_t kBufferBytes = int64_t{512} << 10;

  using Buffer = std::array<std::byte, kBufferBytes>;
  using Buffers = std::array<Buffer, kBuffersInLane>;

  // A file with no name, of zeros.
  static absl::StatusOr<File> MakeFile();
  static absl::StatusOr<std::shared_ptr<SharedMemory>> Map(const File& file);

  alignas(4096) std::array<Buffers, kLanes> buffers;  // The worker pins them.
  std::array<Mailbox, kLanes> mailboxes;
  std::atomic<uint64_t> heartbeats;  // The worker counts them for as long as it runs.
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LINK_SHARED_MEMORY_H_
