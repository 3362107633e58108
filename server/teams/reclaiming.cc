#include "server/teams/reclaiming.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "server/teams/leases.h"

namespace tilepool {
namespace {

// Something that can give up memory on the device in question.
struct Hoard {
  enum class Kind : uint8_t { kCopies, kStoredTensor, kLostSession };  // The cheapest loss first.

  std::function<void()> release;
  Kind kind;
  Session::Clock::time_point since;  // It was last used.
  int64_t bytes;
  bool is_in_quota;  // Of the team that needs the memory.
  bool is_needed = false;
};

void AddCopies(PreparedCopies& copies, bool is_in_quota, std::vector<Hoard>& hoards) {
  for (const auto& [source, bytes, last_used] : copies.holdings()) {
    hoards.push_back({.release = [&copies, source] { copies.Drop(source); },
                      .kind = Hoard::Kind::kCopies,
                      .since = last_used,
                      .bytes = bytes,
                      .is_in_quota = is_in_quota});
  }
}

void AddStoredTensors(Team& team, const Allotment& allotment, bool is_in_quota,
                      std::vector<Hoard>& hoards) {
  for (const Names::Named& named : team.names().Known()) {
    const int64_t bytes = &named->allotment() == &allotment ? named->spare_bytes() : 0;
    if (bytes == 0) continue;
    hoards.push_back({.release = [named] { named->Unload(); },
                      .kind = Hoard::Kind::kStoredTensor,
                      .since = named->last_used(),
                      .bytes = bytes,
                      .is_in_quota = is_in_quota});
  }
}

void AddLostSessions(TensorStore& store, const Allotment& allotment, bool is_in_quota,
                     Session::Clock::time_point now, std::vector<Hoard>& hoards) {
  for (const TensorStore::LostSession& session : store.LostSessions()) {
    if (now - session.since < kTimeToReconnect) break;
    const int64_t bytes = store.BytesHeldOnlyBy(session.id, allotment);
    if (bytes == 0) continue;
    hoards.push_back(
        {.release = [&store,
                     session] { store.EndLostSession(session, "a request needs their memory"); },
         .kind = Hoard::Kind::kLostSession,
         .since = session.since,
         .bytes = bytes,
         .is_in_quota = is_in_quota});
  }
}

}  // namespace

bool ReclaimMemory(absl::Span<Team* const> teams, Allotment& allotment, int64_t bytes,
                   Allotment::Need need, Session::Clock::time_point now) {
  if (bytes > allotment.memory().limit()) return false;
  std::vector<Hoard> hoards;
  for (Team* team : teams) {
    Allotment& theirs = *team->Find(allotment.name()).value();
    AddCopies(theirs.copies(), &theirs == &allotment, hoards);
    AddStoredTensors(*team, theirs, &theirs == &allotment, hoards);
    if (need == Allotment::Need::kEssential)
      AddLostSessions(team->tensors(), theirs, &theirs == &allotment, now, hoards);
  }
  std::ranges::sort(hoards, {},
                    [](const Hoard& hoard) { return std::tuple(hoard.kind, hoard.since); });

  int64_t quota_lacks = bytes - allotment.memory().left();
  int64_t device_lacks = bytes - allotment.pooled().memory().left();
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
    if (hoard.is_needed) hoard.release();
  }
  return true;
}

}  // namespace tilepool
