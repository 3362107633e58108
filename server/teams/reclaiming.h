// Makes room on a device for a request that does not fit.

#ifndef SERVER_TEAMS_RECLAIMING_H_
#define SERVER_TEAMS_RECLAIMING_H_

#include <cstdint>

#include "absl/types/span.h"
#include "server/teams/team.h"
#include "server/tensors/allotment.h"
#include "server/tensors/session.h"

namespace tilepool {

// Unloads stored tensors, the longest unused first, and then ends lost sessions, the longest lost
// first, until `allotment` has room for `bytes`. If they cannot make that room, it leaves them all
// and returns false.
bool ReclaimMemory(absl::Span<Team* const> teams, Allotment& allotment, int64_t bytes,
                   Allotment::Need need, Session::Clock::time_point now);

}  // namespace tilepool

#endif  // SERVER_TEAMS_RECLAIMING_H_
