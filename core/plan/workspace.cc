#include "core/plan/workspace.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "core/arithmetic.h"

namespace tilepool {
namespace {

// Best fit. Each operation takes logarithmic time.
class Arena {
 public:
  int64_t Take(int64_t bytes) {
    if (bytes == 0) return 0;
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Remove(gaps_.find(offset));
      if (size > bytes) Add(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      Remove(std::prev(gaps_.end()));
    }
    size_ = SaturatingAdd(offset, bytes);
    return offset;
  }

  void Release(int64_t offset, int64_t bytes) {
    if (bytes == 0 || size_ == kTooMany) return;
    if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) {
      bytes += next->second;
      Remove(next);
    }
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += before->second;
        Remove(before);
      }
    }
    Add(offset, bytes);
  }

  [[nodiscard]] int64_t size() const { return size_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;  // Sizes, by offset.

  void Add(int64_t offset, int64_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  void Remove(Gaps::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    gaps_.erase(gap);
  }

  Gaps gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_ = 0;
};

int64_t RoomFor(const PlannedTensor& tensor) {
  return RoundUp(BytesOf(tensor.type.dtype, tensor.type.layout.ElementCount()), kSlotAlignment);
}

int64_t ScratchOf(const ScheduledKernel& kernel, int workers) {
  const auto bytes = absl::Overload(
      [&](const CpuSchedule& schedule) { return ScratchOf(schedule, workers).total_bytes; },
      [](const GpuSchedule& schedule) {
        return SaturatingAdd(schedule.launch.partials_bytes, schedule.launch.carry_bytes);
      });
  return RoundUp(std::visit(bytes, kernel.on_target), kSlotAlignment);
}

// By dispatch, the temporaries whose lives begin there, and those whose lives end there. What a
// loop uses lives throughout it, unless it is one block.
struct Lives {
  std::vector<std::vector<int>> beginning;
  std::vector<std::vector<int>> ending;
};

Lives LivesOf(const Plan& plan) {
  const size_t count = plan.dispatches.size();
  std::vector<std::pair<size_t, size_t>> spans(plan.tensors.size(), {count, 0});
  for (size_t first = 0, last = 0; first < count; first = ++last) {
    while (!plan.dispatches[last].loop.value_or(BlockLoop{.closes = true}).closes) ++last;
    for (size_t i = first; i <= last; ++i) {
      for (const int id : plan.dispatches[i].tensors) {
        const bool is_block = plan.tensors[id].is_block;
        spans[id] = {std::min(spans[id].first, is_block ? i : first), is_block ? i : last};
      }
    }
  }
  Lives lives{.beginning = std::vector<std::vector<int>>(count),
              .ending = std::vector<std::vector<int>>(count)};
  for (size_t id = plan.stored_apart; id < spans.size(); ++id) {
    if (plan.tensors[id].is_backup || spans[id].first == count) continue;
    lives.beginning[spans[id].first].push_back(static_cast<int>(id));
    lives.ending[spans[id].second].push_back(static_cast<int>(id));
  }
  return lives;
}

}  // namespace

void LayOutWorkspace(Plan& plan, int workers) {
  const Lives lives = LivesOf(plan);
  Arena arena;
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    for (const int id : lives.beginning[i])
      plan.tensors[id].workspace_offset = arena.Take(RoomFor(plan.tensors[id]));
    Dispatch& dispatch = plan.dispatches[i];
    const int64_t scratch = ScratchOf(plan.KernelOf(dispatch), workers);
    dispatch.scratch_offset = arena.Take(scratch);
    arena.Release(dispatch.scratch_offset, scratch);
    for (const int id : lives.ending[i])
      arena.Release(plan.tensors[id].workspace_offset.value_or(0), RoomFor(plan.tensors[id]));
  }
  plan.workspace_bytes = arena.size();

  for (PlannedTensor& tensor : plan.tensors) {
    if (!tensor.is_backup) continue;
    tensor.workspace_offset = SaturatingAdd(plan.workspace_bytes, plan.backup_bytes);
    plan.backup_bytes = SaturatingAdd(plan.backup_bytes, RoomFor(tensor));
  }
}

}  // namespace tilepool
