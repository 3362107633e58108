// When the sessions of lost clients end.

#ifndef SERVER_TEAMS_LEASES_H_
#define SERVER_TEAMS_LEASES_H_

#include <chrono>
#include <thread>

#include "server/teams/pool.h"
#include "server/teams/team.h"
#include "server/tensors/session.h"

namespace tilepool {

// For this long, a lost session keeps its tensors whoever needs the room.
inline constexpr std::chrono::seconds kTimeToReconnect(5);

// Ends the sessions that have been lost for `lease`, and others if the team is short of handles.
void EndLeases(Team& team, std::chrono::duration<double> lease, Session::Clock::time_point now);

// A thread that does so for all of the pool's teams, until it is destroyed.
std::jthread WatchLeases(const Pool& pool, std::chrono::duration<double> lease);

}  // namespace tilepool

#endif  // SERVER_TEAMS_LEASES_H_
