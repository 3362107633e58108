#include "server/rpc/status_handler.h"

#include <memory>

namespace tilepool {
namespace {

// A Team and a GetStatusResponse have these fields in common.
template <typename Message>
void EncodeUse(Team& team, Message& message) {
  if (const Shelf* shelf = team.names().shelf()) message.set_stored_bytes(shelf->used());
  for (const std::unique_ptr<Allotment>& allotment : team.allotments()) {
    v1::Device& device = *message.add_devices();
    device.set_name(allotment->name());
    device.set_description(allotment->device().description());
    device.set_memory_limit(allotment->memory().limit());
    device.set_memory_used(allotment->memory().used());
    for (const Leaf leaf : allotment->device().disabled_leaves()) {
      device.add_disabled_leaves(NameOf(leaf));
    }
    message.set_compilations(message.compilations() + allotment->programs().kernels().compilations);
    message.set_memory_used(message.memory_used() + device.memory_used());
    message.set_device_seconds(message.device_seconds() + allotment->account().busy_seconds());
  }
}

}  // namespace

void HandleGetStatus(const Pool& pool, Team& team, v1::GetStatusResponse& response) {
  EncodeUse(team, response);
  response.set_team(team.name());
  if (!team.is_admin()) return;
  for (Team* each : pool.teams()) {
    v1::Team& message = *response.add_teams();
    EncodeUse(*each, message);
    message.set_name(each->name());
    message.set_weight(each->weight());
    message.set_requests(each->load().work.used());
  }
}

}  // namespace tilepool
