#include "server/teams/leases.h"

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "server/tensors/tensor_store.h"

namespace tilepool {
namespace {

constexpr std::chrono::milliseconds kLeaseCheckInterval(250);
constexpr size_t kManyHandles = TensorStore::kMostHandles / 4 * 3;

}  // namespace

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
