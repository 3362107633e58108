// What the schedules assume of every GPU, beyond what a `Gpu` says of one.

#ifndef CORE_SCHEDULE_CUDA_MACHINE_H_
#define CORE_SCHEDULE_CUDA_MACHINE_H_

#include <cstdint>

#include "kernels/tile/cuda/room.h"

namespace tilepool {

inline constexpr int kWarpThreads = 32;
inline constexpr int kMostRegisters = 255;  // Of a thread.
inline constexpr int kLineBytes = 16;       // The most that a thread loads at once.

// Two planes and their fillers share a multiprocessor's 64 Ki registers, which is this many for
// each thread until the fillers hand theirs over. One plane already has all that a thread can.
inline constexpr int kRegistersAtLaunch = 168;
inline constexpr int kLeastFillerRegisters = 40;
constexpr int PlaneRegistersBeside(int filler) { return ((3 * kRegistersAtLaunch) - filler) / 2; }

// In shared memory.
inline constexpr int64_t kDriverBytes = 1024;  // What the driver keeps for each cube.
using tile::kBarrierPairBytes;
using tile::kChunkColumns;
using tile::kChunkRows;
using tile::kPieceCodes;
using tile::kStageAlignment;

inline constexpr int kFirstWithAsyncCopies = 80;
inline constexpr int kFirstWithFp8 = 89;
constexpr bool HasBlockScales(int architecture) { return architecture / 10 == 12; }

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_MACHINE_H_
