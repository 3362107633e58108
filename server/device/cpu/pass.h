// One pass of one kernel, under way.

#ifndef SERVER_DEVICE_CPU_PASS_H_
#define SERVER_DEVICE_CPU_PASS_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "core/executable/executable.h"
#include "kernels/tile/step.h"
#include "server/device/cpu/walk.h"
#include "server/device/cpu/workers.h"
#include "server/device/launch/calling.h"

namespace tilepool {

// A kernel, with what all its launches share.
struct CompiledKernel {
  const ExecutableKernel& kernel;
  tile::Entry* entry;
  tile::BoundsEntry* bounds;  // Null if its walk has none.
  absl::InlinedVector<SteppedShares, 1> passes;
};

// Workers can stop after any step: all that a cube under way needs is in a **seat**, where any
// worker can take it up in a later slice. Each seat has a range of neighbouring cubes, so that what
// one prefetches is there for the next, and when those run out it takes from the others.
class Pass {
 public:
  using Clock = std::chrono::steady_clock;

  // Keeps references to all of these.
  Pass(const CompiledKernel& compiled, const SteppedShares& shares, const tile::Argument* arguments,
       std::byte* scratch);

  // Returns after the first steps that end past `deadline`, or when done, or at a fault. If
  // `finished` is not null, it gains the tiles that were finished. If `copy` is not null, staged
  // columns are kept there.
  void Run(Workers& workers, Clock::time_point deadline, PreparedCopy* copy,
           std::vector<Region>* finished);

  [[nodiscard]] bool done() const;
  [[nodiscard]] double progress() const;
  // What the kernel returned, if that was ever not 0.
  [[nodiscard]] int fault() const { return fault_; }

 private:
  struct alignas(128) Seat {          // Seats share no cache line.
    std::atomic<bool> taken = false;  // In this slice.
    std::atomic<int64_t> next_cube = 0;
    int64_t end_cube = 0;
    std::byte* scratch = nullptr;
    int64_t cube = 0;
    int64_t turn = 0;
    Share share;
    std::optional<Walk> walk;  // Empty between cubes.
    Region last_step;
    Region staged_columns;  // The last step whose columns went to the scratch, and not to a copy.
    double points = 0;      // Done so far.
    std::vector<Region> finished;
  };

  // Where a step is in its share's walk.
  struct Place {
    int64_t accumulator;
    int64_t steps_before;  // That had the same accumulator.
    bool is_last;          // Whether no later one has.
  };

  using PieceState = std::atomic<PreparedCopy::State>;
  struct Piece {
    PieceState& state;
    tile::Span addresses;
  };

  // Returns whether there is time left.
  bool Work(Seat& seat, Clock::time_point deadline, bool reports);
  bool TakeCube(Seat& seat);
  bool TakeShare(Seat& seat, bool new_cube);
  // It is only for prefetching, since another seat may take that cube.
  [[nodiscard]] std::optional<Region> FirstStepOfNextCube(const Seat& seat) const;
  // Drops the steps at either end of `box` in which no result keeps a term, but leaves one.
  void Trim(Region& box, const CpuSteps::Bounds& bounds) const;
  [[nodiscard]] Place PlaceOf(const Walk& walk) const;
  // All of a step but its box and its stages, as if its sum were short.
  [[nodiscard]] tile::Step StepAt(const Seat& seat, const Place& place) const;
  // Returns the piece of the copy that the step is to fill, or null.
  PieceState* NoteStages(Seat& seat, const CpuSteps::Stages& stages, const Region& box,
                         const Region* next, tile::Step& step) const;
  [[nodiscard]] Piece PieceOf(const CpuSteps::Preparable& preparable, const Region& box) const;

  // Each does `step` in several calls of the kernel, so that no accumulator takes a long run of
  // adds.
  void MergeInGroups(tile::Step step);
  void AddToStretch(const Seat& seat, const Place& place, tile::Step step);
  void Call(const tile::Step& step);

  absl::FixedArray<Seat, 4> seats_;
  const CompiledKernel& compiled_;
  const Tiling& tiling_;
  const CpuSteps& steps_;
  const SteppedShares& shares_;
  const tile::Argument* arguments_;
  std::byte* partials_;
  PreparedCopy* copy_ = nullptr;  // In this slice.
  bool has_run_ = false;
  std::atomic<int> fault_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_PASS_H_
