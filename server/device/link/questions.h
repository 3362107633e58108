// What the server asks of a GPU's worker.
//
// A question travels as the ids that the server has released since the last, then its position in
// `Question`, then its fields. The worker sends back a status and, if that is OK, its `Answer`.

#ifndef SERVER_DEVICE_LINK_QUESTIONS_H_
#define SERVER_DEVICE_LINK_QUESTIONS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/executable/executable.h"
#include "core/ir/scalar.h"
#include "core/schedule/target.h"
#include "server/device/device.h"

namespace tilepool {

// The server's number for memory, a program, a launch or a kernel. None recurs, so no worker takes
// what an earlier one was given for its own. 0 is nothing.
using WorkerId = uint64_t;

struct Card {
  std::string description;
  Gpu gpu;
};

// A cubin or PTX.
struct KernelImage {
  WorkerId id = 0;
  std::string bytes;
};

// The first question. It fails if the driver cannot be used.
struct AskDescribe {
  struct Answer {
    int device_count = 0;
    absl::Status usable;  // Whether there is a `card`.
    Card card;
  };

  int ordinal = 0;
};

// The second. Only then may the others come.
struct AskOpen {
  using Answer = int64_t;  // The bytes that tensors may take.

  std::chrono::milliseconds patience{};  // A slice that takes longer has hung.
  int64_t spin_cycles = 0;               // If positive, `spinner` runs so long before each slice.
  KernelImage spinner;
};

struct AskAllocate {
  using Answer = std::monostate;

  WorkerId memory = 0;
  int64_t bytes = 0;
};

struct AskZero {
  using Answer = std::monostate;

  WorkerId memory = 0;
  ByteRange range{};
};

// Between `ranges` and one of the lane's buffers, in which their bytes lie end to end. A lane uses
// its buffers in turn. By the answer, a download is in its buffer, and an upload has been queued
// and has left the lane's other buffers free.
struct AskCopy {
  using Answer = std::monostate;

  WorkerId memory = 0;
  bool uploads = false;
  size_t buffer = 0;
  absl::InlinedVector<ByteRange, 1> ranges;
};

struct AskLoad {
  using Answer = std::monostate;

  WorkerId program = 0;
  Executable executable;
  std::vector<KernelImage> images;  // In place of its sources.
};

// Bindings, by ids.
struct LaunchStart {
  struct Number {
    size_t input = 0;
    Scalar value;
  };

  WorkerId program = 0;
  std::vector<WorkerId> tensors;
  WorkerId workspace = 0;
  std::vector<Number> scalars;  // In the order of the inputs.
  bool saves = false;
  std::optional<size_t> undoes;
  bool is_timed = false;
};

struct AskSlice {
  // The launch's state afterwards.
  struct Answer {
    absl::Status status;
    bool is_done = false;
    size_t position = 0;
    double progress = 0;
    double device_seconds = 0;
    std::vector<FinishedTile> finished;
  };

  WorkerId launch = 0;
  std::optional<LaunchStart> start;  // With its first slice.
  std::chrono::nanoseconds budget{};
  bool wants_tiles = false;
};

using Question =
    std::variant<AskDescribe, AskOpen, AskAllocate, AskZero, AskCopy, AskLoad, AskSlice>;

}  // namespace tilepool

#endif  // SERVER_DEVICE_LINK_QUESTIONS_H_
