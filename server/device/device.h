// What the pool needs from something that runs kernels.

#ifndef SERVER_DEVICE_DEVICE_H_
#define SERVER_DEVICE_DEVICE_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/executable/executable.h"
#include "core/ir/inputs.h"
#include "core/schedule/target.h"
#include "core/tensor/layout.h"
#include "kernels/jit/requester.h"

namespace tilepool {

struct ByteRange {
  int64_t offset;
  int64_t size;
};

// Bytes on a device, aligned to at least 64. Transfers may run at the same time as each other and
// as launches, if no byte that one writes is touched by another.
class Memory {
 public:
  virtual ~Memory() = default;

  [[nodiscard]] virtual int64_t size() const = 0;

  // What a launch is given. Only if the memory is not remote does it point to the bytes.
  [[nodiscard]] virtual uintptr_t address() const = 0;

  // Once the bytes are gone for good, what happened: "cuda:0 was restarted, because ...".
  [[nodiscard]] virtual std::optional<std::string> loss() const { return std::nullopt; }

  // The ranges must lie inside the memory.
  virtual absl::Status Write(int64_t offset, absl::Span<const std::byte> bytes) = 0;
  virtual absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const = 0;
  virtual absl::Status Zero(int64_t offset, int64_t count) = 0;

  // Whether each transfer crosses a bus, so that small ones are better made together, by the two
  // functions below. On the host, the bytes of their ranges lie end to end.
  [[nodiscard]] virtual bool is_remote() const { return false; }
  virtual absl::Status Scatter(absl::Span<const ByteRange> ranges, const std::byte* bytes);
  virtual absl::Status Gather(absl::Span<const ByteRange> ranges, std::byte* bytes) const;
};

// An operand that a program would rather read from a copy, arranged for its kernel.
struct Constant {
  int tensor;       // Among those of the plan that are stored apart.
  std::string key;  // Copies of one tensor that have equal keys hold the same bytes.
  int64_t pieces;
  int64_t piece_bytes;

  [[nodiscard]] int64_t bytes() const { return pieces * piece_bytes; }
};

// Such a copy. The launches that are given it fill its pieces, each the first time that it is read.
struct PreparedCopy {
  enum class State : uint8_t { kEmpty, kFilling, kFilled };

  std::unique_ptr<Memory> memory;
  std::vector<std::atomic<State>> pieces;
};

// What a run of a plan works on. The caller keeps all of it alive while the launch lives.
struct Bindings {
  // For each of the plan's tensors that is stored apart, the start of its storage.
  // A new tensor needs no initial value, apart from the unused bits of a packed one's last byte.
  absl::Span<const uintptr_t> tensors;
  uintptr_t workspace = 0;
  absl::Span<const Input> inputs;  // For the scalars' values.
  // Empty, or one for each of the program's constants. A copy may be missing, or go at any time.
  absl::Span<const std::weak_ptr<PreparedCopy>> copies;

  bool saves = false;  // The workspace has room for the plan's backups, and so its saves run.
  // If it is set, only the restores run: those that undo a launch which had got to this dispatch.
  std::optional<size_t> undoes;
  bool is_timed = false;  // No slice goes on from one dispatch to the next.
};

// A box of an output that will not change again.
struct FinishedTile {
  int output;  // Its position in Plan::outputs.
  Sizes origin;
  Sizes shape;
};

// One run of an executable. Between slices it holds nothing of the device but its workspace, so
// other launches may take turns with it, and destroying it there cancels it.
class Launch {
 public:
  virtual ~Launch() = default;

  // Works for about `budget`, or to the end. Slicing changes no bit of the result. If `finished`
  // is not null, it gains the tiles that this slice finished of outputs that are streamed.
  // After an error, such as OUT_OF_RANGE, the launch may run no more.
  //
  // A device runs one slice at a time: the caller sees to that.
  virtual absl::Status RunSlice(std::chrono::nanoseconds budget,
                                std::vector<FinishedTile>* finished) = 0;

  [[nodiscard]] virtual bool done() const = 0;

  // The dispatch that is under way or next, or that has failed. No later one has begun, unless they
  // are in one loop.
  [[nodiscard]] virtual size_t position() const = 0;

  // An estimate of the fraction that is done, which never falls.
  [[nodiscard]] virtual double progress() const = 0;

  // How long its slices have taken, if the device has a clock of its own.
  [[nodiscard]] virtual std::optional<double> device_seconds() const { return std::nullopt; }
};

// An executable with its kernels compiled. Immutable, and it must outlive its launches.
class Runnable {
 public:
  virtual ~Runnable() = default;

  // It must succeed before each run. It may load the kernels again, or refuse those that have
  // faulted.
  [[nodiscard]] virtual absl::Status Prepare() const { return absl::OkStatus(); }

  [[nodiscard]] virtual absl::Span<const Constant> constants() const { return {}; }

  [[nodiscard]] virtual std::unique_ptr<Launch> Start(const Bindings& bindings) const = 0;
};

// One check of a self-test.
struct LeafCheck {
  Leaf leaf;
  std::string_view type;  // Of the operands.
  std::string failure;    // Empty if it passed.
};

// Thread-safe. It must outlive its memory, and what it has loaded.
class Device {
 public:
  virtual ~Device() = default;

  // Has the device's name, and all that the planner needs to know of it.
  [[nodiscard]] virtual const Target& target() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  enum class State : uint8_t {
    kUp,
    kRestarting,  // What needs the device waits for it.
    kDown,        // It could not be restarted, and is tried again now and then.
  };
  [[nodiscard]] virtual State state() const { return State::kUp; }
  [[nodiscard]] virtual int64_t restarts() const { return 0; }

  // Must succeed before a plan or a tensor is made for the device. The first call may test the
  // target's leaves, and disable those that fail, so until then only the rest of the target may be
  // read.
  virtual absl::Status Prepare(absl::FunctionRef<absl::Status()> /*still_wanted*/) {
    return absl::OkStatus();
  }
  [[nodiscard]] virtual std::vector<Leaf> disabled_leaves() const { return {}; }

  // Every check that the device has. Nothing else may be using it.
  virtual absl::StatusOr<std::vector<LeafCheck>> SelfTest() { return std::vector<LeafCheck>(); }

  // The memory may hold the bytes of an earlier allocation.
  virtual absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) = 0;

  // Compiles those of its kernels that are not cached. Calls `still_wanted` now and then,
  // and stops with its error.
  virtual absl::StatusOr<std::unique_ptr<const Runnable>> Load(
      Executable executable, const std::shared_ptr<Requester>& requester,
      absl::FunctionRef<absl::Status()> still_wanted) = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_DEVICE_H_
