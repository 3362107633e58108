#include "server/tensors/run_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/arithmetic.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Elements that are not adjacent pass through a copy of the bytes around them.
constexpr int64_t kWindowBytes = int64_t{8} << 10;
using WindowBytes = std::array<std::byte, kWindowBytes>;

// The bytes that hold the start of a run.
struct Window {
  int64_t offset;
  size_t size;
  Run run;  // With positions from the window's first byte.
};

void Drop(Run& run, int64_t count) {
  run.position += count * run.stride;
  run.count -= count;
}

Window FirstWindow(const Run& run, int bits) {
  const int64_t gap = std::abs(run.stride) * bits;
  const int64_t most =
      gap > kWidestGapBytes * 8 ? 1 : (kWindowBytes - 16) * 8 / std::max<int64_t>(gap, 1);
  const int64_t count = std::min(run.count, most);
  const int64_t last = run.position + ((count - 1) * run.stride);
  const int64_t offset = std::min(run.position, last) * bits / 8;
  const int64_t end = CeilDivide((std::max(run.position, last) + 1) * bits, 8);
  return {
      .offset = offset,
      .size = static_cast<size_t>(end - offset),
      .run = {
          .position = run.position - (offset * 8 / bits), .stride = run.stride, .count = count}};
}

// How many of the run's first elements are whole, adjacent bytes on both sides.
int64_t DirectCount(const Run& run, int bits, int64_t index) {
  if (run.stride != 1 || run.position * bits % 8 != 0 || index * bits % 8 != 0) return 0;
  return bits >= 8 ? run.count : run.count * bits / 8 * 8 / bits;
}

template <int kBits>
void CopyElements(const std::byte* from, Run source, std::byte* to, Run target) {
  for (; source.count > 0; Drop(source, 1), Drop(target, 1)) {
    const std::byte* read = from + (source.position * kBits / 8);
    std::byte* written = to + (target.position * kBits / 8);
    if constexpr (kBits >= 8) {
      std::memcpy(written, read, kBits / 8);
    } else {
      constexpr std::byte kMask{(1 << kBits) - 1};
      const std::byte value = (*read >> (source.position * kBits % 8)) & kMask;
      const int64_t shift = target.position * kBits % 8;
      *written = (*written & ~(kMask << shift)) | (value << shift);
    }
  }
}

auto* CopierFor(int bits) {
  switch (bits) {
    case 2:
      return &CopyElements<2>;
    case 4:
      return &CopyElements<4>;
    case 8:
      return &CopyElements<8>;
    case 16:
      return &CopyElements<16>;
    case 32:
      return &CopyElements<32>;
    default:
      return &CopyElements<64>;
  }
}

}  // namespace

absl::Status ReadRun(const Memory& memory, int bits, Run run, std::byte* packed, int64_t index) {
  if (const int64_t count = DirectCount(run, bits, index); count > 0) {
    RETURN_IF_ERROR(memory.Read(run.position * bits / 8,
                                absl::MakeSpan(packed + (index * bits / 8), count * bits / 8)));
    Drop(run, count);
    index += count;
  }
  WindowBytes bytes;
  while (run.count > 0) {
    const Window window = FirstWindow(run, bits);
    const int64_t count = window.run.count;
    RETURN_IF_ERROR(memory.Read(window.offset, {bytes.data(), window.size}));
    CopierFor(bits)(bytes.data(), window.run, packed,
                    {.position = index, .stride = 1, .count = count});
    Drop(run, count);
    index += count;
  }
  return absl::OkStatus();
}

absl::Status WriteRun(Memory& memory, int bits, Run run, const std::byte* packed, int64_t index) {
  if (const int64_t count = DirectCount(run, bits, index); count > 0) {
    RETURN_IF_ERROR(memory.Write(run.position * bits / 8,
                                 absl::MakeSpan(packed + (index * bits / 8), count * bits / 8)));
    Drop(run, count);
    index += count;
  }
  WindowBytes bytes;
  while (run.count > 0) {
    const Window window = FirstWindow(run, bits);
    const int64_t count = window.run.count;
    RETURN_IF_ERROR(memory.Read(window.offset, {bytes.data(), window.size}));
    CopierFor(bits)(packed, {.position = index, .stride = 1, .count = count}, bytes.data(),
                    window.run);
    RETURN_IF_ERROR(memory.Write(window.offset, {bytes.data(), window.size}));
    Drop(run, count);
    index += count;
  }
  return absl::OkStatus();
}

}  // namespace tilepool
