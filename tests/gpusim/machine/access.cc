#include "tests/gpusim/machine/access.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/block.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

struct Request {
  PerLane<uint64_t> addresses;
  int bytes;
  Use use;
  const Payload* values;

  bool reads() const { return use == Use::kRead || use == Use::kAtomicRead; }
};

// Whether an access to what another block wrote is a race.
bool Collides(Use use, const void* stored, const uint8_t* value, uint64_t bytes) {
  if (use == Use::kRead) return true;
  return value == nullptr || std::memcmp(stored, value, bytes) != 0;
}

// Nothing orders the blocks of a launch, so only atomic accesses may meet. Two may store the same
// `value`. A word remembers one writer and one reader, which can hide a race but not invent one.
void CheckRaces(const Block& block, const Allocation& allocation, uint64_t address, uint64_t bytes,
                Use use, int lane, const uint8_t* value) {
  if ((use != Use::kRead && use != Use::kWrite) || GetSettings().allows_global_races) return;
  const auto is_other = [&](uint32_t serial) {
    return serial >= block.launch.first_serial && serial != block.serial;
  };
  for (uint64_t at = address; at < address + bytes; at = (at | 3) + 1) {
    WordHistory& word = allocation.History(at);
    const uint8_t used = ((1U << std::min<uint64_t>(address + bytes - at, 4)) - 1) << at % 4 & 15;
    const bool was_written = is_other(word.writer) && (word.written & used) &&
                             Collides(use, allocation.Data(address), value, bytes);
    if (was_written || (use == Use::kWrite && is_other(word.reader) && (word.read & used))) {
      Fail(lane, kUndefined,
           "race: %s global memory that another block %s, at offset %" PRIu64
           " of an allocation of %" PRIu64 " bytes",
           use == Use::kRead ? "reads" : "writes", was_written ? "wrote" : "read",
           at - allocation.address(), allocation.bytes());
    }
    if (use == Use::kWrite) {
      word.written =
          used | (std::exchange(word.writer, block.serial) == block.serial ? word.written : 0);
    } else if (!is_other(word.reader)) {
      word.read = used | (std::exchange(word.reader, block.serial) == block.serial ? word.read : 0);
    }
  }
}

// Checks that a read's bytes are written, or marks a write's. Atomic reads go unchecked, since a
// compare-and-swap loop starts by reading what it is about to replace.
[[gnu::always_inline]] inline uint8_t* Touch(const Allocation& allocation, uint64_t address,
                                             uint64_t bytes, Use use, int lane) {
  uint8_t* written = allocation.Written(address);
  if (use == Use::kRead) {
    uint8_t all = 1;
    for (uint64_t i = 0; i < bytes; ++i) all &= written[i];
    if (!all && allocation.device() != kHost) {
      Fail(lane, kUndefined,
           "uninitialised read: %" PRIu64 " bytes of global memory, at offset %" PRIu64
           " of an allocation of %" PRIu64 " bytes",
           bytes, address - allocation.address(), allocation.bytes());
    }
  } else if (use != Use::kAtomicRead) {
    std::memset(written, 1, bytes);
  }
  return allocation.Data(address);
}

template <int kBytes>
void InGlobalAs(Block& block, const Request& request, uint32_t lanes, Pointers& pointers) {
  const Allocation* allocation = nullptr;
  for (const int lane : Each(lanes)) {
    const uint64_t address = request.addresses[lane];
    RequireAligned(address, kBytes, lane);
    if (!allocation || !allocation->Holds(address, kBytes)) {
      allocation = &block.Global(address, kBytes, lane);
    }
    CheckRaces(block, *allocation, address, kBytes, request.use, lane,
               request.values ? (*request.values)[lane].data() : nullptr);
    pointers[lane] = Touch(*allocation, address, kBytes, request.use, lane);
  }
}

void InGlobal(Warp& warp, const Request& request, uint32_t lanes, Pointers& pointers) {
  static constexpr std::array kBySize = {InGlobalAs<1>, InGlobalAs<2>, InGlobalAs<4>, InGlobalAs<8>,
                                         InGlobalAs<16>};
  Block& block = *warp.block;
  kBySize[std::countr_zero<unsigned>(request.bytes)](block, request, lanes, pointers);
  if (!block.counting) return;
  Traffic& traffic = request.reads() ? block.counts.loads : block.counts.stores;
  traffic.Add(request.addresses, lanes, request.bytes);
}

void InShared(Warp& warp, const Request& request, uint32_t lanes, Pointers& pointers) {
  SharedMemory& shared = SharedFor(warp);
  CountConflicts(warp, request.addresses, lanes, request.bytes);
  PerLane<uint32_t> addresses;
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = request.addresses[lane];
  while (lanes) {
    const int first = FirstLane(lanes);
    const Piece piece{addresses[first], static_cast<uint32_t>(request.bytes)};
    uint32_t alike = 1U << first;
    if (request.reads()) {
      for (int lane = 0; lane < kLanes; ++lane) {
        alike |= addresses[lane] == piece.address ? 1U << lane : 0;
      }
      alike &= lanes;
      uint8_t* data = shared.Read(piece, {warp.index, alike}, request.use);
      for (const int lane : Each(alike)) pointers[lane] = data;
    } else {
      const uint8_t* value = request.values ? (*request.values)[first].data() : nullptr;
      pointers[first] = shared.Write(piece, {warp.index, alike}, request.use, value);
    }
    lanes &= ~alike;
  }
}

void InPrivate(Warp& warp, Space space, const Request& request, uint32_t lanes,
               Pointers& pointers) {
  const bool local = space == Space::kLocal;
  std::vector<uint8_t>& data = local ? warp.local : warp.block->launch.parameters;
  const uint64_t size = local ? data.size() / kLanes : data.size();
  if (!local && !request.reads()) Fail(CUDA_ERROR_ILLEGAL_ADDRESS, "writes a kernel's parameter");
  for (const int lane : Each(lanes)) {
    const uint64_t address = request.addresses[lane];
    if (address >= size || address + request.bytes > size) {
      Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
           "out of bounds: %d bytes at %" PRIu64 " of %" PRIu64 " bytes of %s", request.bytes,
           address, size, local ? "local memory" : "parameters");
    }
    RequireAligned(address, request.bytes, lane);
    pointers[lane] = &data[(local ? lane * size : 0) + address];
  }
}

void InSpace(Warp& warp, Space space, const Request& request, uint32_t lanes, Pointers& pointers) {
  if (space == Space::kGlobal) {
    InGlobal(warp, request, lanes, pointers);
  } else if (space == Space::kShared) {
    InShared(warp, request, lanes, pointers);
  } else {
    InPrivate(warp, space, request, lanes, pointers);
  }
}

}  // namespace

Space SpaceOf(uint64_t generic_address) {
  for (const Space space : {Space::kShared, Space::kLocal, Space::kParameter}) {
    if (generic_address >> kWindowShift == WindowOf(space) >> kWindowShift) return space;
  }
  return Space::kGlobal;
}

PerLane<uint64_t> AddressesOf(Warp& warp, const Instruction& instruction, int index, int which) {
  const Operand base = instruction.operands[index];
  const uint64_t mask = base.wide() ? ~uint64_t{0} : ~0U;
  PerLane<uint64_t> addresses = warp.ReadAll(base);
  for (uint64_t& address : addresses) address = (address + instruction.offsets[which]) & mask;
  return addresses;
}

Pointers Access(Warp& warp, Space space, const PerLane<uint64_t>& addresses, int bytes, Use use,
                const Payload* values) {
  Request request{addresses, bytes, use, values};
  Pointers pointers;
  if (space != Space::kGeneric) {
    InSpace(warp, space, request, warp.active, pointers);
    return pointers;
  }
  for (uint32_t left = warp.active; left;) {
    space = SpaceOf(addresses[FirstLane(left)]);
    uint32_t lanes = 0;
    for (const int lane : Each(left)) {
      if (SpaceOf(addresses[lane]) != space) continue;
      lanes |= 1U << lane;
      request.addresses[lane] -= WindowOf(space);
    }
    InSpace(warp, space, request, lanes, pointers);
    left &= ~lanes;
  }
  return pointers;
}

uint8_t* AccessGlobal(Block& block, uint64_t address, uint64_t bytes, Use use, int lane) {
  const Allocation& allocation = block.Global(address, bytes, lane);
  CheckRaces(block, allocation, address, bytes, use, lane, nullptr);
  if (bytes == kCellBytes) return Touch(allocation, address, kCellBytes, use, lane);
  return Touch(allocation, address, bytes, use, lane);
}

void RequireAligned(uint64_t address, uint64_t alignment, int lane) {
  if ((address & (alignment - 1)) == 0) return;
  Fail(lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: %#" PRIx64 " is no multiple of %" PRIu64,
       address, alignment);
}

SharedMemory& SharedFor(Warp& warp) {
  warp.block->shared.set_line(warp.block->kernel().instructions[warp.position].line);
  return warp.block->shared;
}

void CountConflicts(Warp& warp, const PerLane<uint64_t>& addresses, uint32_t lanes, int bytes) {
  if (!warp.block->counting) return;
  warp.block->counts.conflicts[warp.position] += BankConflicts(addresses, lanes, bytes);
}

}  // namespace gpusim
