#include "server/pool/job.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/arithmetic.h"
#include "core/status.h"

namespace tilepool {
namespace {

uintptr_t AddressOf(const Tensor& tensor) {
  return tensor.storage ? tensor.storage->memory->address() : 0;
}

absl::Status RunToEnd(Scheduler& scheduler, Launch& launch, const Job::Listener* listener,
                      StillWanted still_wanted) {
  std::vector<FinishedTile> tiles;
  const bool wants_tiles = listener != nullptr && listener->wants_tiles;
  while (!launch.done()) {
    tiles.clear();
    RETURN_IF_ERROR(scheduler.RunSlice(launch, wants_tiles ? &tiles : nullptr, still_wanted));
    if (listener != nullptr) {
      RETURN_IF_ERROR(listener->hear(tiles, launch.progress()));
    }
    if (launch.done()) break;
    RETURN_IF_ERROR(still_wanted());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Job> Job::Admit(Pool& pool, Computation computation, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Resolution resolution,
                   Resolve(pool, computation, ProgramCache::Purpose::kRun, still_wanted));
  if (computation.keep_all || !computation.keep.empty()) {
    RETURN_IF_ERROR(pool.tensors().CheckSession(computation.session));
  }
  const std::vector<bool> kept = std::move(resolution.kept);
  Job job(pool, std::move(computation), std::move(resolution));
  RETURN_IF_ERROR(job.Allocate());
  job.ListResults(kept);
  return job;
}

Job::Job(Pool& pool, Computation computation, Resolution resolution)
    : pool_(pool),
      device_(*resolution.device),
      visit_(std::move(resolution.visit)),
      computation_(std::move(computation)),
      planned_(std::move(resolution.planned)),
      inputs_(std::move(resolution.inputs)) {}

absl::Status Job::Allocate() {
  const Plan& plan = planned_.plan();
  const auto is_new = [&](const PlannedTensor& tensor) {
    return tensor.input ? !inputs_[*tensor.input].storage : !tensor.workspace_offset;
  };
  int64_t bytes = plan.workspace_bytes;
  for (const PlannedTensor& tensor : plan.tensors) {
    if (is_new(tensor)) bytes = SaturatingAdd(bytes, StorageBytesOf(tensor.type));
  }
  ASSIGN_OR_RETURN(Reservation reservation, device_.budget().Reserve(bytes, "the request"));

  tensors_.reserve(plan.tensors.size());
  for (const PlannedTensor& planned : plan.tensors) {
    Tensor& tensor = tensors_.emplace_back();
    if (is_new(planned)) {
      ASSIGN_OR_RETURN(tensor, MakeTensor(device_, planned.type, reservation));
      if (planned.input) inputs_[*planned.input] = tensor;
    } else if (planned.input) {
      tensor = inputs_[*planned.input];
    }
  }
  if (plan.workspace_bytes > 0) {
    ASSIGN_OR_RETURN(Layout layout, Layout::Dense({plan.workspace_bytes}));
    ASSIGN_OR_RETURN(
        workspace_,
        MakeTensor(device_, {.dtype = Dtype::kU8, .layout = std::move(layout)}, reservation));
  }
  return absl::OkStatus();
}

void Job::ListResults(const std::vector<bool>& kept) {
  const Plan& plan = planned_.plan();
  results_.reserve(plan.outputs.size());
  for (const Output& output : plan.outputs) {
    const std::optional<std::string_view> handle = HandleOf(plan.tensors[output.tensor]);
    const Fate fate_if_new = kept[results_.size()] ? Fate::kKept : Fate::kSent;
    results_.push_back({.name = output.name,
                        .tensor = tensors_[output.tensor],
                        .fate = handle ? Fate::kResident : fate_if_new,
                        .handle = handle.value_or(""),
                        .is_streamed = output.streamed_by.has_value()});
  }
}

std::optional<std::string_view> Job::HandleOf(const PlannedTensor& tensor) const {
  if (!tensor.input) return std::nullopt;
  const std::vector<Computation::Resident>& residents = computation_.residents;
  const auto found =
      std::ranges::lower_bound(residents, *tensor.input, {}, &Computation::Resident::input);
  if (found == residents.end() || found->input != *tensor.input) return std::nullopt;
  return found->handle;
}

absl::Status Job::Run(StillWanted still_wanted, const Listener* listener) {
  // As locals, these are released on every way out, and after the ticket.
  const std::vector<Tensor> tensors = std::move(tensors_);
  const Tensor workspace = std::move(workspace_);
  const PooledDevice::Visit visit = std::move(visit_);
  inputs_.clear();

  absl::InlinedVector<uintptr_t, 8> addresses;
  absl::InlinedVector<LockTable::Claim, 4> claims;
  for (const PlannedTensor& planned : planned_.plan().tensors) {
    const Tensor& tensor = tensors[addresses.size()];
    addresses.push_back(AddressOf(tensor));
    if (HandleOf(planned))
      claims.push_back({.lock = &tensor.storage->lock, .exclusive = planned.written});
  }
  // It queues before it compiles, so that a later request cannot overtake it by being warm.
  LockTable::Ticket ticket(pool_.storage_locks(), claims);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Program> program,
                   device_.programs().Compile(std::move(planned_), still_wanted));
  RETURN_IF_ERROR(ticket.Wait(still_wanted));

  const Bindings bindings{.tensors = addresses,
                          .workspace = AddressOf(workspace),
                          .inputs = computation_.request.inputs};
  return RunToEnd(device_.scheduler(), *program->Start(bindings), listener, still_wanted);
}

}  // namespace tilepool
