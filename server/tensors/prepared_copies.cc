#include "server/tensors/prepared_copies.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "server/tensors/tensor.h"

namespace tilepool {
namespace {

// Of one copy's bytes to its storage's, which a convolution's windows would exceed; and of all.
constexpr int64_t kMostCopyRatio = 2;
constexpr int64_t kMostCopiesRatio = 3;
constexpr size_t kMostCopies = 256;  // Of one storage, which may hold many layers' weights.

// Whether a quarter would still be free. With less, requests would keep taking the copies away.
bool IsPlentiful(const Budget& budget, int64_t bytes) {
  return budget.left() - bytes >= budget.limit() / 4;
}

}  // namespace

std::weak_ptr<PreparedCopy> PreparedCopies::Use(const Storage& source, const Constant& constant) {
  const int64_t size = source.memory->size();
  if (constant.bytes() > kMostCopyRatio * size) return {};
  const MutexLock lock(mutex_);
  std::list<Entry>& entries = entries_[&source];
  if (const auto found = std::ranges::find(entries, constant.key, &Entry::key);
      found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
    found->last_used = Clock::now();
    if (!found->copy) TryToMake(*found, constant);
    return found->copy;
  }

  entries.push_front({.key = constant.key, .bytes = constant.bytes()});
  int64_t room = kMostCopiesRatio * size;
  size_t count = 0;
  const auto end = std::ranges::find_if(entries, [&](const Entry& entry) {
    return (room -= entry.bytes) < 0 || ++count > kMostCopies;
  });
  entries.erase(end, entries.end());
  return {};
}

void PreparedCopies::TryToMake(Entry& entry, const Constant& constant) {
  if (!IsPlentiful(quota_, entry.bytes) || !IsPlentiful(device_.memory(), entry.bytes)) return;
  std::optional<Reservation> reservation = quota_.Reserve(entry.bytes);
  if (!reservation) return;
  absl::StatusOr<std::unique_ptr<Memory>> memory = device_.device().Allocate(entry.bytes);
  if (!memory.ok()) return;
  entry.reservation.emplace(*std::move(reservation));
  entry.copy = std::make_shared<PreparedCopy>(
      *std::move(memory), std::vector<std::atomic<PreparedCopy::State>>(constant.pieces));
}

void PreparedCopies::Drop(const Storage* source) {
  const MutexLock lock(mutex_);
  entries_.erase(source);
}

int64_t PreparedCopies::bytes() const {
  int64_t bytes = 0;
  for (const Holding& holding : holdings()) bytes += holding.bytes;
  return bytes;
}

std::vector<PreparedCopies::Holding> PreparedCopies::holdings() const {
  std::vector<Holding> holdings;
  const MutexLock lock(mutex_);
  for (const auto& [source, entries] : entries_) {
    Holding holding{.source = source, .bytes = 0};
    for (const Entry& entry : entries) {
      holding.bytes += entry.copy ? entry.bytes : 0;
      holding.last_used = std::max(holding.last_used, entry.last_used);
    }
    if (holding.bytes > 0) holdings.push_back(holding);
  }
  return holdings;
}

}  // namespace tilepool
