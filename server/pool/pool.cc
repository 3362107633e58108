#include "server/pool/pool.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tilepool {

Pool::Pool(std::vector<std::unique_ptr<PooledDevice>> devices) : devices_(std::move(devices)) {
  for (const std::unique_ptr<PooledDevice>& device : devices_) {
    if (device->device().target().gpu) choices_.push_back(device.get());
  }
  if (choices_.empty()) choices_.push_back(devices_.front().get());
}

absl::StatusOr<PooledDevice*> Pool::Find(std::string_view name) {
  for (const std::unique_ptr<PooledDevice>& device : devices_) {
    if (device->name() == name) return device.get();
  }
  const auto append_name = [](std::string* text, const auto& device) { *text += device->name(); };
  return Invalid("there is no device \"%s\": this server has %s", name,
                 absl::StrJoin(devices_, ", ", append_name));
}

PooledDevice& Pool::LeastBusy() { return *std::ranges::min(choices_, {}, &PooledDevice::requests); }

PooledDevice& Pool::HomeOf(std::string_view session) {
  if (session.empty() || choices_.size() == 1) return *choices_.front();
  const auto load = [](PooledDevice* device) {
    return std::pair(device->requests(), device->budget().used() - device->budget().limit());
  };
  return tensors_.SettleSession(session, *std::ranges::min(choices_, {}, load));
}

absl::Status Pool::Read(const Tensor& tensor, ChunkSink sink, StillWanted still_wanted) {
  LockTable::Ticket ticket(storage_locks_, {{.lock = &tensor.storage->lock, .exclusive = false}});
  RETURN_IF_ERROR(ticket.Wait(still_wanted));
  return ReadChunks(tensor, [&](std::string& bytes) {
    RETURN_IF_ERROR(still_wanted());
    return sink(bytes);
  });
}

absl::StatusOr<Tensor> Pool::Copy(const Tensor& source, PooledDevice& device,
                                  std::vector<Sizes> tiles, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Layout layout, Layout::Tiled(source.type.layout.shape(), std::move(tiles)));
  ASSIGN_OR_RETURN(Tensor copy,
                   MakeTensor(device, {.dtype = source.type.dtype, .layout = std::move(layout)}));
  TensorWriter writer(copy, "the copy");
  RETURN_IF_ERROR(
      Read(source, [&](std::string& bytes) { return writer.Append(bytes); }, still_wanted));
  return copy;
}

}  // namespace tilepool
