#include "tests/gpusim/machine/shared_memory.h"

#include <cstring>
#include <string>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/lanes.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

uint16_t BytesOf(Piece piece) { return ((1U << piece.bytes) - 1) << piece.address % kCellBytes; }
int LaneOf(Actor actor) { return actor.lanes ? FirstLane(actor.lanes) : -1; }
bool IsAtomic(Use use) { return use == Use::kAtomicRead || use == Use::kAtomicWrite; }
bool IsRead(Use use) { return use == Use::kRead || use == Use::kAtomicRead; }

std::string Who(const Stamp& stamp) {
  if (stamp.group < kWholeWarps) return "an asynchronous copy";
  if (stamp.group == kWholeWarps) return Format("warp %d", FirstLane(stamp.members));
  return Format("thread %d", stamp.group * kLanes + 31 - std::countl_zero(stamp.members));
}

[[noreturn]] void FailUnwritten(Piece piece, Actor actor) {
  Fail(LaneOf(actor), kUndefined, "uninitialised read: %u bytes of shared memory at %u",
       piece.bytes, piece.address);
}

}  // namespace

void SharedMemory::Reset(const Ordering& ordering, uint32_t end) {
  ordering_ = &ordering;
  data_.assign(end - kSharedStart, kPoison);
  const size_t used = RoundUp(data_.size(), kCellBytes) / kCellBytes;
  if (cells_.size() < used) cells_.resize(used);
  for (size_t i = 0; i < used; ++i) {
    Cell& cell = cells_[i];
    cell.writes.clear();
    cell.reads.clear();
    cell.written = cell.copying = 0;
    cell.readers = 0;
  }
}

SharedMemory::Cell& SharedMemory::Locate(Piece piece, Actor actor) {
  const uint64_t offset = piece.address - kSharedStart;
  if (offset + piece.bytes > data_.size()) {
    Fail(LaneOf(actor), CUDA_ERROR_ILLEGAL_ADDRESS,
         "out of bounds: %u bytes of shared memory at %u, where the block has %u to %zu",
         piece.bytes, piece.address, kSharedStart, kSharedStart + data_.size());
  }
  if (piece.address & (piece.bytes - 1)) {
    Fail(LaneOf(actor), CUDA_ERROR_MISALIGNED_ADDRESS,
         "misaligned: %u bytes of shared memory at %u", piece.bytes, piece.address);
  }
  return cells_[offset / kCellBytes];
}

void SharedMemory::FailRace(const Record& earlier, Piece piece, Actor actor, const char* verb) {
  Fail(LaneOf(actor), kUndefined, "race: %s shared memory at %u, which %s %s at PTX line %d", verb,
       piece.address, Who(earlier.stamp).c_str(), IsRead(earlier.use) ? "read" : "wrote",
       earlier.line);
}

void SharedMemory::CheckRead(const Cell& cell, Piece piece, Actor actor, Use use) const {
  const uint16_t bytes = BytesOf(piece);
  if (cell.copying & bytes) {
    Fail(LaneOf(actor), kUndefined,
         "race: reads shared memory at %u with no wait for the copy at PTX line %d", piece.address,
         cell.holder_line);
  }
  if ((bytes & ~cell.written) && !IsAtomic(use)) FailUnwritten(piece, actor);
  for (const Record& write : cell.writes) {
    if (!(write.bytes & bytes) || ordering_->Settled(write.stamp)) continue;
    if (IsAtomic(use) && IsAtomic(write.use)) continue;
    if (!ordering_->Before(write.stamp, actor)) FailRace(write, piece, actor, "reads");
  }
}

// Also forgets the accesses that the write comes after.
void SharedMemory::CheckWrite(Cell& cell, Piece piece, Actor actor, Use use, const uint8_t* value) {
  const uint16_t bytes = BytesOf(piece);
  const bool same = value && std::memcmp(Data(piece.address), value, piece.bytes) == 0;
  if (cell.readers > 0 || ((cell.copying & bytes) && (!same || use != Use::kCopy))) {
    Fail(LaneOf(actor), kUndefined,
         "race: writes shared memory at %u with no wait for the operation at PTX line %d",
         piece.address, cell.holder_line);
  }
  const auto supersede = [&](Record& record) {
    if (!(record.bytes & bytes)) return false;
    const bool own = record.stamp.group == kWholeWarps &&
                     record.stamp.members == 1U << actor.warp &&
                     (IsRead(record.use) || actor.lanes == 0);
    if (!own && !ordering_->Before(record.stamp, actor)) {
      const bool atomic = IsAtomic(use) && IsAtomic(record.use);
      if (!atomic && (!same || IsRead(record.use))) FailRace(record, piece, actor, "writes");
    }
    record.bytes &= ~bytes;
    return record.bytes == 0;
  };
  for (std::vector<Record>* records : {&cell.writes, &cell.reads}) {
    size_t kept = 0;
    for (Record& record : *records) {
      if (!supersede(record)) (*records)[kept++] = record;
    }
    records->resize(kept);
  }
  cell.written |= bytes;
}

// Keeps only each reader's last read of the same bytes.
void SharedMemory::RecordRead(Cell& cell, const Record& record) const {
  // Reads are in order of time, so the last one speaks for all.
  if (!cell.reads.empty() && ordering_->Settled(cell.reads.back().stamp)) cell.reads.clear();
  for (size_t i = cell.reads.size(); i-- > 0;) {
    Record& earlier = cell.reads[i];
    if (earlier.stamp.group != record.stamp.group || earlier.bytes != record.bytes) continue;
    if (earlier.stamp.time == record.stamp.time && earlier.use == record.use) {
      earlier.stamp.members |= record.stamp.members;
      return;
    }
    earlier.stamp.members &= ~record.stamp.members;
    if (earlier.stamp.members == 0) cell.reads.erase(cell.reads.begin() + i);
  }
  cell.reads.push_back(record);
}

uint8_t* SharedMemory::Read(Piece piece, Actor actor, Use use) {
  Cell& cell = Locate(piece, actor);
  CheckRead(cell, piece, actor, use);
  RecordRead(cell, {ordering_->Now(actor), line_, BytesOf(piece), use});
  return Data(piece.address);
}

uint8_t* SharedMemory::Write(Piece piece, Actor actor, Use use, const uint8_t* value) {
  Cell& cell = Locate(piece, actor);
  CheckWrite(cell, piece, actor, use, value);
  cell.writes.push_back({ordering_->Now(actor), line_, BytesOf(piece), use});
  if (value) std::memcpy(Data(piece.address), value, piece.bytes);
  return Data(piece.address);
}

void SharedMemory::RequireWritten(Piece piece, Actor actor) {
  if (~Locate(piece, actor).written & BytesOf(piece)) FailUnwritten(piece, actor);
}

void SharedMemory::BeginCopy(Piece piece, Actor actor, const uint8_t* value) {
  Cell& cell = Locate(piece, actor);
  CheckWrite(cell, piece, actor, Use::kCopy, value);
  cell.copying |= BytesOf(piece);
  cell.holder_line = line_;
  std::memcpy(Data(piece.address), value, piece.bytes);
}

void SharedMemory::EndCopy(Piece piece, const Stamp& stamp, int line, Use use) {
  Cell& cell = cells_[(piece.address - kSharedStart) / kCellBytes];
  cell.copying &= ~BytesOf(piece);
  cell.writes.push_back({stamp, line, BytesOf(piece), use});
}

const uint8_t* SharedMemory::BeginRead(uint32_t address, Actor actor) {
  Cell& cell = Locate({address}, actor);
  CheckRead(cell, {address}, actor, Use::kRead);
  for (const Record& write : cell.writes) {
    if (write.use == Use::kBulkCopy || ordering_->FencedBefore(write.stamp, actor)) continue;
    if (write.use == Use::kCopy && GetSettings().allows_unfenced_copies) continue;
    Fail(LaneOf(actor), kUndefined,
         "missing fence.proxy.async: reads shared memory at %u, which %s wrote at PTX line %d",
         address, Who(write.stamp).c_str(), write.line);
  }
  ++cell.readers;
  cell.holder_line = line_;
  return Data(address);
}

const uint8_t* SharedMemory::EndRead(uint32_t address, Actor actor, int line) {
  Cell& cell = cells_[(address - kSharedStart) / kCellBytes];
  --cell.readers;
  RecordRead(cell, {ordering_->Now(actor), line, BytesOf({address}), Use::kRead});
  return Data(address);
}

}  // namespace gpusim
