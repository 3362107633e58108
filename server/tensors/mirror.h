// A copy, on the host, of just those parts of a memory that hold some elements.

#ifndef SERVER_TENSORS_MIRROR_H_
#define SERVER_TENSORS_MIRROR_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "server/device/device.h"
#include "server/tensors/runs.h"

namespace tilepool {

// It turns the many small transfers of a strided or tiled tensor into one, for memory that is
// remote. Reads and writes take the original's offsets, and must stay among the elements that it
// covers.
class Mirror final : public Memory {
 public:
  // Covers the next 1 to `most` elements of `cursor`, which have `bits` each: as many as about 8
  // MiB of the original's pages hold.
  Mirror(int64_t original_size, int bits, RunCursor cursor, int64_t most);

  [[nodiscard]] int64_t elements() const { return elements_; }

  absl::Status Fetch(const Memory& original) { return original.Gather(ranges_, bytes_.data()); }
  // It also rewrites the bytes around the elements, so nothing else may be using the original.
  absl::Status Flush(Memory& original) const { return original.Scatter(ranges_, bytes_.data()); }

  [[nodiscard]] int64_t size() const override { return size_; }
  [[nodiscard]] uintptr_t address() const override { return 0; }
  absl::Status Write(int64_t offset, absl::Span<const std::byte> bytes) override;
  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const override;
  absl::Status Zero(int64_t offset, int64_t count) override;

 private:
  void AddPagesOf(Run run, int bits);
  [[nodiscard]] int64_t PlaceOf(int64_t offset) const;

  int64_t size_;
  int64_t elements_ = 0;
  absl::flat_hash_map<int64_t, int64_t> places_;  // In `bytes_`, by page. They keep their order.
  std::vector<ByteRange> ranges_;
  std::vector<std::byte> bytes_;
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_MIRROR_H_
