// What the simulator poses as, from the environment. docs/simulator.md lists the variables.

#ifndef TESTS_GPUSIM_SETTINGS_H_
#define TESTS_GPUSIM_SETTINGS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace gpusim {

// The properties of a real card.
struct Model {
  int architecture;  // 80 for sm_80.
  const char* name;
  int multiprocessors;
  int clock_khz;
  int memory_clock_khz;
  int bus_bits;
  int l2_bytes;
  int shared_bytes_per_multiprocessor;
  int reserved_shared_bytes;  // Of each block.
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  uint64_t memory_bytes;

  int most_shared_bytes() const { return shared_bytes_per_multiprocessor - reserved_shared_bytes; }
};

// A rule made wrong on purpose, to show that the calibration notices.
enum class Mutation : uint8_t {
  kNone,
  kNoWgmmaSwizzle,
  kNoTmaSwizzle,
  kBothSwizzlesWrong,
  kOffsetsSwapped,
  kLeadingOffsetZero,
  kMajorFlagIgnored,
  kAccumulatorOrder,
  kMbarrierAlwaysReady,
  kCopyWaitShort,
  kWgmmaWaitShort,
  kBulkWaitShort,
  kFmaDropsAddend,
  kScaleRowsSwapped,
  kScaleBytesReversed,
  kMulticastToSelf,
  kMapToSelf,
};

struct Settings {
  std::vector<Model> devices;
  int driver_version = 0;
  uint64_t seed = 0;
  Mutation mutation = Mutation::kNone;
  int registers = 0;  // That every kernel is said to have, unless this is 0.
  uint64_t withheld_bytes = 0;
  uint64_t fault_launch = 0;
  std::string fault_file;
  std::string hang_file;
  std::string fault_ptx;  // Kernels whose text has this fault,
  std::string hang_ptx;   // and those whose text has this never end.
  int fault_device = -1;  // The only one on which those five act, unless it is negative.
  std::string counts_file;
  std::string calls_file;
  int allows_unfenced_copies = 0;
  int allows_global_races = 0;
};

// Reads the environment on first use, and fails if a value is malformed.
const Settings& GetSettings();

inline bool Mutated(Mutation mutation) { return GetSettings().mutation == mutation; }

}  // namespace gpusim

#endif  // TESTS_GPUSIM_SETTINGS_H_
