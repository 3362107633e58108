#include "server/teams/team.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tilepool {

Team::Team(std::string name, absl::Span<const std::unique_ptr<PooledDevice>> devices,
           const Allotment::Reclaim& reclaim, const DataDir* data_dir)
    : name_(std::move(name)),
      names_(
          data_dir != nullptr ? data_dir->OpenShelf(name_) : nullptr,
          [this](std::string_view device) -> Allotment& {
            return *Find(device).value_or(choices_.front());
          },
          storage_locks_),
      tensors_(names_, name_) {
  for (const std::unique_ptr<PooledDevice>& device : devices) {
    allotments_.push_back(std::make_unique<Allotment>(name_, *device, reclaim));
    if (device->device().target().gpu) choices_.push_back(allotments_.back().get());
  }
  if (choices_.empty()) choices_.push_back(allotments_.front().get());
}

void Team::Configure(const TeamSettings& settings, int64_t teams) {
  weight_ = settings.weight;
  is_admin_ = settings.is_admin;
  for (const std::unique_ptr<Allotment>& allotment : allotments_) {
    const int64_t whole = allotment->pooled().memory().limit();
    allotment->memory().set_limit(std::min(whole, settings.memory.value_or(whole)));
    allotment->account().set_weight(settings.weight);
    allotment->programs().ShareAmong(teams);
  }
  if (Shelf* shelf = names_.shelf())
    shelf->set_quota(settings.storage.value_or(std::numeric_limits<int64_t>::max()));
  tensors_.Open();
}

void Team::Retire() {
  tensors_.Close();
  names_.ForgetUnstored();
  for (const std::unique_ptr<Allotment>& allotment : allotments_) allotment->programs().Clear();
}

absl::StatusOr<Allotment*> Team::Find(std::string_view device) {
  for (const std::unique_ptr<Allotment>& allotment : allotments_) {
    if (allotment->name() == device) return allotment.get();
  }
  const auto append_name = [](std::string* text, const auto& allotment) {
    *text += allotment->name();
  };
  return Invalid("there is no device \"%s\": this server has %s", device,
                 absl::StrJoin(allotments_, ", ", append_name));
}

absl::InlinedVector<Allotment*, 8> Team::Candidates() const {
  absl::InlinedVector<Allotment*, 8> up;
  std::ranges::copy_if(choices_, std::back_inserter(up), [](Allotment* allotment) {
    return allotment->device().state() == Device::State::kUp;
  });
  if (up.empty()) up.assign(choices_.begin(), choices_.end());
  return up;
}

Allotment& Team::LeastBusy() {
  return *std::ranges::min(
      Candidates(), {}, [](Allotment* allotment) { return allotment->pooled().requests().used(); });
}

Allotment& Team::HomeOf(std::string_view session) {
  if (session.empty() || choices_.size() == 1) return *choices_.front();
  const auto load = [](Allotment* allotment) {
    return std::tuple(allotment->pooled().requests().used(), -allotment->room(),
                      -allotment->pooled().memory().left());
  };
  return tensors_.SettleSession(session, *std::ranges::min(Candidates(), {}, load));
}

absl::Status Team::Read(const Tensor& tensor, ChunkSink sink, StillWanted still_wanted) {
  LockTable::Ticket ticket(storage_locks_, {{.lock = &tensor.storage->lock, .exclusive = false}});
  RETURN_IF_ERROR(ticket.Wait(still_wanted));
  RETURN_IF_ERROR(CheckIntact(*tensor.storage, "the tensor"));
  const auto send = [&](const absl::Cord& bytes) {
    RETURN_IF_ERROR(still_wanted());
    return sink(bytes);
  };
  return ReadChunks(tensor, send, still_wanted);
}

absl::StatusOr<Tensor> Team::Copy(const Tensor& source, Allotment& allotment,
                                  std::vector<Sizes> tiles, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Layout layout, Layout::Tiled(source.type.layout.shape(), std::move(tiles)));
  ASSIGN_OR_RETURN(Tensor copy,
                   MakeTensor(allotment, {.dtype = source.type.dtype, .layout = std::move(layout)},
                              still_wanted));
  LockTable::Ticket ticket(storage_locks_, {{.lock = &source.storage->lock, .exclusive = false}});
  RETURN_IF_ERROR(ticket.Wait(still_wanted));
  RETURN_IF_ERROR(CheckIntact(*source.storage, "the tensor"));
  RETURN_IF_ERROR(CopyElements(source, copy, still_wanted));
  return copy;
}

absl::Status Team::Free(std::string_view handle, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Storage> freed, tensors_.Free(handle));
  if (!freed) return absl::OkStatus();
  return LockTable::Ticket(storage_locks_, {{.lock = &freed->lock, .exclusive = true}})
      .Wait(still_wanted);
}

}  // namespace tilepool
