// cp.async.bulk: TMA's copies of tensor boxes and of plain ranges.

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/access.h"
#include "tests/gpusim/machine/cluster.h"
#include "tests/gpusim/machine/tensor_map.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

// A cell of shared memory and the global bytes that go with it, of which there may be none.
using Part = BulkStore::Part;

// A load's operands are the shared address, the global side and the mbarrier. A store's are the
// global side and the shared address. A range's size follows the two addresses.
struct Places {
  int shared_operand;
  int shared_address;
  int global_operand;
  int global_address;
  Traffic& traffic;
};

uint64_t AddressAt(Warp& warp, const Instruction& instruction, int operand, int which, int lane) {
  return warp.Read(instruction.operands[operand], lane) + instruction.offsets[which];
}

TensorMap ReadMap(Block& block, uint64_t address, int rank, int lane) {
  RequireAligned(address, 64, lane);
  TensorMap map;
  const std::vector<uint8_t>& parameters = block.launch.parameters;
  const uint64_t offset = address - WindowOf(Space::kParameter);
  if (SpaceOf(address) == Space::kParameter && offset + sizeof(map) <= parameters.size()) {
    std::memcpy(&map, &parameters[offset], sizeof(map));
  } else if (SpaceOf(address) == Space::kGlobal) {
    std::memcpy(&map, AccessGlobal(block, address, sizeof(map), Use::kRead, lane), sizeof(map));
  } else {
    Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
         "a tensor map is in neither a parameter nor global memory");
  }
  if (map.signature != TensorMap::kSignature || map.rank != rank) {
    Fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "this is no tensor map of rank %d", rank);
  }
  return map;
}

// Where the box's row number `row` starts, at the innermost coordinate 0. Zero if it is outside.
uint64_t RowAddress(const TensorMap& map, const std::array<int64_t, TensorMap::kMostRank>& origin,
                    int row) {
  uint64_t address = map.address;
  for (int axis = 1; axis < map.rank; ++axis) {
    const int extent = RoundUp<int>(map.box[axis], map.steps[axis]) / map.steps[axis];
    const uint64_t coordinate = origin[axis] + row % extent * map.steps[axis];
    if (coordinate >= map.sizes[axis]) return 0;
    address += coordinate * map.strides[axis];
    row /= extent;
  }
  return address;
}

std::vector<Part> BoxParts(Warp& warp, const Instruction& instruction, const Places& places,
                           int lane) {
  const TensorMap map = ReadMap(
      *warp.block, AddressAt(warp, instruction, places.global_operand, places.global_address, lane),
      instruction.count, lane);
  uint32_t next = AddressAt(warp, instruction, places.shared_operand, places.shared_address, lane);
  RequireAligned(next, 128, lane);
  std::array<int64_t, TensorMap::kMostRank> origin = {};
  int rows = 1;
  for (int axis = 0; axis < map.rank; ++axis) {
    origin[axis] = static_cast<int32_t>(
        warp.Read(instruction.operands[places.global_operand + 1 + axis], lane));
    if (axis > 0) rows *= RoundUp<int>(map.box[axis], map.steps[axis]) / map.steps[axis];
    if (origin[axis] < 0 && places.global_operand == 0) {
      Fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a stored box starts at a negative coordinate");
    }
  }
  const int64_t element = map.strides[0];
  const int64_t begin = origin[0] * element;
  const int64_t end = begin + map.box[0] * element;
  const int64_t limit = map.sizes[0] * element;
  if (begin % kCellBytes != 0) {
    Fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "misaligned: a box's rows start off a multiple of 16 bytes");
  }
  if (map.swizzle_bytes > kCellBytes && end - begin != map.swizzle_bytes) {
    Fail(lane, kUndefined, "a box narrower than its swizzle is not simulated");
  }
  const bool plain = Mutated(Mutation::kNoTmaSwizzle) || Mutated(Mutation::kBothSwizzlesWrong);
  std::vector<Part> parts;
  parts.reserve(rows * (end - begin) / kCellBytes);
  for (int row = 0; row < rows; ++row) {
    const uint64_t address = RowAddress(map, origin, row);
    const int64_t first = std::max<int64_t>(begin, 0);
    const int64_t last = address ? std::min(end, limit) : 0;
    if (first < last) places.traffic.AddRange(address + first, last - first);
    for (int64_t at = begin; at < end; at += kCellBytes, next += kCellBytes) {
      const uint32_t bytes = at < 0 ? 0 : std::clamp<int64_t>(last - at, 0, kCellBytes);
      parts.push_back({plain ? next : Swizzle(next, map.swizzle_bytes), bytes, address + at});
    }
  }
  return parts;
}

std::vector<Part> RangeParts(Warp& warp, const Instruction& instruction, const Places& places,
                             int lane) {
  const uint32_t shared =
      AddressAt(warp, instruction, places.shared_operand, places.shared_address, lane);
  const uint64_t global =
      AddressAt(warp, instruction, places.global_operand, places.global_address, lane);
  const uint32_t size = warp.Read(instruction.operands[2], lane);
  RequireAligned(global, kCellBytes, lane);
  RequireAligned(size, kCellBytes, lane);
  places.traffic.AddRange(global, size);
  std::vector<Part> parts;
  for (uint32_t at = 0; at < size; at += kCellBytes)
    parts.push_back({shared + at, kCellBytes, global + at});
  return parts;
}

std::vector<Part> Parts(Warp& warp, const Instruction& instruction, const Places& places,
                        int lane) {
  return (instruction.count > 0 ? BoxParts : RangeParts)(warp, instruction, places, lane);
}

// `block` is where the data goes, and has the mbarrier.
void Deliver(Warp& warp, const Instruction& instruction, int lane, const std::vector<Part>& parts,
             Block& block) {
  const Actor actor{warp.index, 1U << lane};
  const int barrier_operand = instruction.operands.size() - (instruction.variant ? 2 : 1);
  const uint32_t barrier = AddressAt(warp, instruction, barrier_operand, 2, lane);
  block.shared.set_line(instruction.line);
  Transfer transfer{.barrier = &block.mbarriers.At(barrier, actor),
                    .line = instruction.line,
                    .use = Use::kBulkCopy};
  for (const Part& part : parts) {
    std::array<uint8_t, kCellBytes> value = {};
    if (part.bytes > 0) {
      std::memcpy(value.data(),
                  AccessGlobal(*warp.block, part.global, part.bytes, Use::kRead, lane), part.bytes);
    }
    block.shared.BeginCopy({part.shared}, actor, value.data());
    transfer.pieces.push_back({part.shared});
  }
  transfer.bytes = transfer.pieces.size() * kCellBytes;
  block.mbarriers.Start(std::move(transfer));
}

// The variant says whether it is a multicast, whose last operand has a bit for each block.
void StartLoad(Warp& warp, const Instruction& instruction) {
  Block& block = *warp.block;
  for (const int lane : Each(warp.active)) {
    const std::vector<Part> parts =
        Parts(warp, instruction, {0, 0, 1, 1, block.counts.loads}, lane);
    const uint16_t members = instruction.variant && !Mutated(Mutation::kMulticastToSelf)
                                 ? warp.Read(instruction.operands.back(), lane)
                                 : 1U << block.rank;
    for (const int rank : Each(members))
      Deliver(warp, instruction, lane, parts, block.cluster.Member(rank, lane));
  }
}

void StartStore(Warp& warp, const Instruction& instruction) {
  SharedMemory& shared = SharedFor(warp);
  const Places places{1 + instruction.count, 1, 0, 0, warp.block->counts.stores};
  for (const int lane : Each(warp.active)) {
    std::vector<Part> parts = Parts(warp, instruction, places, lane);
    std::erase_if(parts, [](const Part& part) { return part.bytes == 0; });
    for (const Part& part : parts) {
      warp.block->Global(part.global, part.bytes, lane);
      shared.BeginRead(part.shared, {warp.index, 1U << lane});
    }
    warp.bulk_stores.push_back({std::move(parts), lane, warp.bulk_groups[lane], instruction.line});
  }
}

void Commit(Warp& warp, const Instruction&) {
  for (const int lane : Each(warp.active)) ++warp.bulk_groups[lane];
}

void WaitForGroups(Warp& warp, const Instruction& instruction) {
  Block& block = *warp.block;
  const uint32_t left = instruction.count + (Mutated(Mutation::kBulkWaitShort) ? 1 : 0);
  std::erase_if(warp.bulk_stores, [&](const BulkStore& store) {
    if (!(warp.active >> store.lane & 1) || store.group + left >= warp.bulk_groups[store.lane])
      return false;
    for (const Part& part : store.parts) {
      std::memcpy(AccessGlobal(block, part.global, part.bytes, Use::kWrite, store.lane),
                  block.shared.EndRead(part.shared, {warp.index, 1U << store.lane}, store.line),
                  part.bytes);
    }
    return true;
  });
}

void DecodeTransfer(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  int& rank = instruction.count;
  if (decoder.Take("tensor")) {
    rank = 1 + decoder.ExpectAny({"1d", "2d", "3d", "4d", "5d"});
    decoder.Take("tile");
  }
  decoder.Expect("global");
  instruction.category = Category::kTma;
  if (decoder.Take("prefetch")) {
    decoder.Expect("L2");
    decoder.Address(rank);
    if (rank == 0) decoder.Skip(kU32);
    instruction.run = DoNothing;
    return;
  }
  const bool load = decoder.ExpectAny({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1;
  decoder.ExpectAny({"shared::cta", "shared::cluster"});
  decoder.Address(load ? 0 : rank);
  decoder.Address(load ? rank : 0);
  if (rank == 0) decoder.Source(kU32);
  if (load) decoder.Address();
  instruction.variant = load && decoder.Take("multicast::cluster") ? 1 : 0;
  if (instruction.variant) decoder.Source(kB16);
  instruction.run = load ? StartLoad : StartStore;
}

}  // namespace

void DecodeBulkCopy(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireArchitecture(90);
  instruction.category = Category::kBarrier;
  if (decoder.Take("commit_group")) {
    instruction.run = Commit;
  } else if (decoder.Take("wait_group")) {
    decoder.Take("read");
    instruction.count = decoder.Immediate();
    instruction.run = WaitForGroups;
  } else {
    DecodeTransfer(decoder);
    if (decoder.Take("L2::cache_hint")) decoder.Skip(kB64);
  }
}

}  // namespace gpusim
