// The call about devices and their use. The .proto file documents it.

#ifndef SERVER_RPC_STATUS_HANDLER_H_
#define SERVER_RPC_STATUS_HANDLER_H_

#include "server/teams/pool.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

void HandleGetStatus(const Pool& pool, Team& team, v1::GetStatusResponse& response);

}  // namespace tilepool

#endif  // SERVER_RPC_STATUS_HANDLER_H_
