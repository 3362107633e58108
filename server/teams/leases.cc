#include "server/teams/leases.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include "server/tensors/tensor_store.h"

namespace tilepool {
namespace {

constexpr std::chrono::milliseconds kLeaseCheckInterval(250);
constexpr size_t kManyHandles = TensorStore::kMostHandles / 4 * 3;

// A lost session whose end would release memory on the device in question.
struct Hoard {
  TensorStore* store;
  TensorStore::LostSession session;
  int64_t bytes;
  bool is_in_quota;  // Of the team that needs the memory.
  bool is_needed = false;
};

// The longest lost first.
std::vector<Hoard> FindHoards(absl::Span<Team* const> teams, Allotment& needy,
                              Session::Clock::time_point now) {
  std::vector<Hoard> hoards;
  for (Team* team : teams) {
    const Allotment* allotment = team->Find(needy.name()).value();
    for (TensorStore::LostSession& session : team->tensors().LostSessions()) {
      if (now - session.since < kTimeToReconnect) break;
      const int64_t bytes = team->tensors().BytesHeldOnlyBy(session.id, *allotment);
      if (bytes == 0) continue;
      hoards.push_back({.store = &team->tensors(),
                        .session = std::move(session),
                        .bytes = bytes,
                        .is_in_quota = allotment == &needy});
    }
  }
  std::ranges::sort(hoards, {}, [](const Hoard& hoard) { return hoard.session.since; });
  return hoards;
}

}  // namespace

bool ReclaimMemory(absl::Span<Team* const> teams, Allotment& allotment, int64_t bytes,
                   Session::Clock::time_point now) {
  if (bytes > allotment.memory().limit()) return false;
  int64_t quota_lacks = bytes - allotment.memory().left();
  int64_t device_lacks = bytes - allotment.pooled().memory().left();
  std::vector<Hoard> hoards = FindHoards(teams, allotment, now);
  for (Hoard& hoard : hoards) {
    if (quota_lacks <= 0 || !hoard.is_in_quota) continue;
    hoard.is_needed = true;
    quota_lacks -= hoard.bytes;
    device_lacks -= hoard.bytes;
  }
  for (Hoard& hoard : hoards) {
    if (device_lacks <= 0 || hoard.is_needed) continue;
    hoard.is_needed = true;
    device_lacks -= hoard.bytes;
  }
  if (quota_lacks > 0 || device_lacks > 0) return false;
  for (const Hoard& hoard : hoards) {
    if (hoard.is_needed) hoard.store->EndLostSession(hoard.session, "a request needs their memory");
  }
  return true;
}

void EndLeases(Team& team, std::chrono::duration<double> lease, Session::Clock::time_point now) {
  TensorStore& store = team.tensors();
  for (const TensorStore::LostSession& session : store.LostSessions()) {
    if (now - session.since >= lease) {
      store.EndLostSession(session, "its lease is over");
    } else if (now - session.since >= kTimeToReconnect && store.handle_count() > kManyHandles) {
      store.EndLostSession(session, "the team is short of handles");
    }
  }
}

std::jthread WatchLeases(const Pool& pool, std::chrono::duration<double> lease) {
  return std::jthread([&pool, lease](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    while (
        !timer.wait_for(lock, stop, kLeaseCheckInterval, [&] { return stop.stop_requested(); })) {
      for (Team* team : pool.teams()) EndLeases(*team, lease, Session::Clock::now());
    }
  });
}

}  // namespace tilepool
