// A block's shared memory, and the history that shows races in it.

#ifndef TESTS_GPUSIM_MACHINE_SHARED_MEMORY_H_
#define TESTS_GPUSIM_MACHINE_SHARED_MEMORY_H_

#include <cstdint>
#include <vector>

#include "tests/gpusim/machine/ordering.h"
#include "tests/gpusim/ptx/kernel.h"

namespace gpusim {

inline constexpr uint32_t kCellBytes = 16;

// Where TMA and wgmma keep the byte at `address`, given rows of `width` bytes.
inline uint32_t Swizzle(uint32_t address, uint32_t width) {
  return address ^ ((address >> 7 & (width / kCellBytes - 1)) << 4);
}

enum class Use : uint8_t {
  kRead,
  kWrite,
  kAtomicRead,  // Atomic and volatile accesses do not race with each other.
  kAtomicWrite,
  kCopy,      // By cp.async.
  kBulkCopy,  // By TMA, which alone needs no proxy fence.
};

// Bytes of one cell, aligned to their number.
struct Piece {
  uint32_t address;
  uint32_t bytes = kCellBytes;
};

// Asynchronous operations move their data at once, but hold the cells until they are waited for.
// To touch a held cell is a finding, which is stricter than moving the data late.
class SharedMemory {
 public:
  void Reset(const Ordering& ordering, uint32_t end);
  void set_line(int line) { line_ = line; }

  // These check an access, and give its data. Two threads may store the same `value`.
  uint8_t* Read(Piece piece, Actor actor, Use use = Use::kRead);
  uint8_t* Write(Piece piece, Actor actor, Use use, const uint8_t* value = nullptr);
  void RequireWritten(Piece piece, Actor actor);

  void BeginCopy(Piece piece, Actor actor, const uint8_t* value);
  void EndCopy(Piece piece, const Stamp& stamp, int line, Use use = Use::kCopy);

  // Reads through the asynchronous proxy.
  const uint8_t* BeginRead(uint32_t address, Actor actor);
  const uint8_t* EndRead(uint32_t address, Actor actor, int line);

 private:
  struct Record {
    Stamp stamp;
    int line;
    uint16_t bytes;  // A bit for each.
    Use use;
  };
  struct Cell {
    std::vector<Record> writes;
    std::vector<Record> reads;
    uint16_t written = 0;
    uint16_t copying = 0;
    int readers = 0;
    int holder_line = 0;
  };

  Cell& Locate(Piece piece, Actor actor);
  uint8_t* Data(uint32_t address) { return &data_[address - kSharedStart]; }
  void CheckRead(const Cell& cell, Piece piece, Actor actor, Use use) const;
  void CheckWrite(Cell& cell, Piece piece, Actor actor, Use use, const uint8_t* value);
  void RecordRead(Cell& cell, const Record& record) const;
  [[noreturn]] static void FailRace(const Record& earlier, Piece piece, Actor actor,
                                    const char* verb);

  const Ordering* ordering_ = nullptr;
  std::vector<uint8_t> data_;
  std::vector<Cell> cells_;
  int line_ = 0;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_SHARED_MEMORY_H_
