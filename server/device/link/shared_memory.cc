#include "server/device/link/shared_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "core/status.h"

namespace tilepool {

absl::StatusOr<File> SharedMemory::MakeFile() {
  ASSIGN_OR_RETURN(File file, File::InMemory(""));
  if (ftruncate(file.descriptor(), sizeof(SharedMemory)) == 0) return file;
  return absl::ErrnoToStatus(errno, "cannot make memory to share with a GPU's worker");
}

absl::StatusOr<std::shared_ptr<SharedMemory>> SharedMemory::Map(const File& file) {
  void* address =
      mmap(nullptr, sizeof(SharedMemory), PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  if (address == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map a GPU worker's memory");
  return std::shared_ptr<SharedMemory>(static_cast<SharedMemory*>(address),
                                       [](void* start) { munmap(start, sizeof(SharedMemory)); });
}

}  // namespace tilepool
