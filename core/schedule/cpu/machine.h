// What the CPU's main loops all assume of a processor. What differs between processors is in
// Target.

#ifndef CORE_SCHEDULE_CPU_MACHINE_H_
#define CORE_SCHEDULE_CPU_MACHINE_H_

#include <cstddef>

namespace tilepool {

inline constexpr int kCacheLineBits = 512;

// About how long a unit of LineCost takes.
inline constexpr double kNanosecondsPerCost = 0.3;
// Of adding up a line's lanes, as LineCost counts.
inline constexpr double kFoldCost = 12;

// In nanoseconds. A shorter cube is not worth handing out.
inline constexpr double kLeastCubeTime = 8e3;
inline constexpr double kMostCubeTime = 500e3;
// The same. A step is long enough to hide its call.
inline constexpr double kStepTime = 16e3;
// With so many, the workers finish close together.
inline constexpr int kCubesPerWorker = 8;

// A larger kernel's full lines get no code of their own, which bounds the time to compile it.
inline constexpr size_t kMostPeeledNodes = 256;

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_MACHINE_H_
