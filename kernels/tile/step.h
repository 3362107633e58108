// How a kernel is called. The server includes this too.

#ifndef KERNELS_TILE_STEP_H_
#define KERNELS_TILE_STEP_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

// A tensor's address, an integer, a condition, or the bits of an f64.
using Argument = u64;

// The coordinates [begin, end) on one axis.
struct Span {
  i64 begin = 0;
  i64 end = 0;

  [[nodiscard]] constexpr i64 size() const { return end - begin; }
  bool operator==(const Span&) const = default;
};

// One call's work: the terms in `box`, added to the sums of the results in `box`.
struct Step {
  const Span* box = nullptr;  // By axis. It has at least one result, but perhaps no term.

  // The result is too large to be worth keeping in the caches, and may be written past them. Such
  // writes are not ordered, so the caller fences them before another thread reads.
  bool streams = false;

  void* accumulator = nullptr;
  i64 accumulator_elements = 0;  // That an accumulator has room for: whole lines.
  bool first = true;             // The accumulator holds no sums yet.
  bool finishes = true;          // This pass writes results. The first one of a split does not.
  bool last = true;              // The sums will be complete, so write the results.

  // A step that merges, as after a split or a stretch of a long sum, has no terms. The sums to add
  // are in this many accumulators, which lie at intervals of `partial_bytes` from `accumulator`.
  bool merges = false;
  i64 partials = 0;
  i64 partial_bytes = 0;
  // A scan's second pass has terms all the same. Those accumulators then start here, and are of the
  // shares before this one.
  const void* earlier = nullptr;

  void* scratch = nullptr;  // The worker's own. It starts on a cache line.

  // The stages of a contraction, and whether each holds this step's operand already.
  void* rows = nullptr;
  void* columns = nullptr;
  void* strip = nullptr;
  bool rows_are_staged = false;
  bool columns_are_staged = false;
  // The box of the worker's next step, or null.
  const Span* next = nullptr;
  bool next_reads_rows = false;  // Whether that step reads other values than this one.
  bool next_reads_columns = false;
  Span next_prepared;  // The addresses of that step's columns, if they are staged already.
};

// What a kernel returns: 0, or that an index was out of range.
constexpr int ReadFault(int slot) { return slot + 1; }
constexpr int WriteFault(int slot) { return -slot - 1; }

using Entry = int(const Argument* arguments, const Step* step);
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constexpr char kEntryName[] = "tilepool_step";

// For a kernel whose walk has bounds: those of the result at the corner of `box`.
using BoundsEntry = void(const Argument* arguments, const Span* box, Span* bounds);
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constexpr char kBoundsEntryName[] = "tilepool_bounds";

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_STEP_H_
