#include "server/execution/job.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "server/tensors/transfer.h"

namespace tilepool {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(50);
constexpr double kQuickCost = 100e3;  // In nanoseconds.

// Drops the copies of the tensors that a run writes, and returns those of its constants.
std::vector<std::weak_ptr<PreparedCopy>> UpdateCopies(const Program& program,
                                                      absl::Span<const Tensor> tensors,
                                                      PreparedCopies& copies) {
  const std::vector<PlannedTensor>& planned = program.plan().tensors;
  absl::flat_hash_set<const Storage*> written;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (planned[i].input && planned[i].written) written.insert(tensors[i].storage.get());
  }
  for (const Storage* storage : written) copies.Drop(storage);

  std::vector<std::weak_ptr<PreparedCopy>> found;
  for (const Constant& constant : program.constants()) {
    const Storage& source = *tensors[constant.tensor].storage;
    const bool is_steady = planned[constant.tensor].input && !written.contains(&source);
    found.push_back(is_steady ? copies.Use(source, constant) : std::weak_ptr<PreparedCopy>());
  }
  return found;
}

}  // namespace

absl::StatusOr<Job> Job::Admit(Team& team, Computation computation, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Resolution resolution,
                   Resolve(team, computation, ProgramCache::Purpose::kRun, still_wanted));
  if (computation.keep_all || !computation.keep.empty()) {
    RETURN_IF_ERROR(team.tensors().CheckSession(computation.session));
  }
  const std::vector<bool> kept = std::move(resolution.kept);
  Job job(team, std::move(computation), std::move(resolution));
  RETURN_IF_ERROR(job.Allocate(still_wanted));
  job.ListResults(kept);
  return job;
}

Job::Job(Team& team, Computation computation, Resolution resolution)
    : team_(team),
      allotment_(*resolution.allotment),
      visit_(std::move(resolution.visit)),
      computation_(std::move(computation)),
      planned_(std::move(resolution.planned)),
      inputs_(std::move(resolution.inputs)) {}

bool Job::is_quick() const { return planned_.is_compiled() && planned_.plan().cost < kQuickCost; }

// A call reads its function's arrays where they lie, unless it writes or returns them.
absl::Status Job::ShareStoredArrays(StillWanted still_wanted) {
  const Plan& plan = planned_.plan();
  for (int id = 0; std::cmp_less(id, plan.stored_apart); ++id) {
    const PlannedTensor& planned = plan.tensors[id];
    if (!planned.input) break;
    const Tensor* array = computation_.StoredArray(*planned.input);
    if (array == nullptr) continue;
    RETURN_IF_ERROR(CheckPresent(*array->storage, "the function's array " + planned.name));
    Tensor& input = inputs_[*planned.input] = *array;
    if (!planned.written && std::ranges::count(plan.outputs, id, &Output::tensor) == 0) continue;
    ASSIGN_OR_RETURN(input, MakeTensor(allotment_, planned.type, still_wanted));
    RETURN_IF_ERROR(CopyElements(*array, input, still_wanted));
  }
  return absl::OkStatus();
}

absl::Status Job::Allocate(StillWanted still_wanted) {
  if (computation_.function) RETURN_IF_ERROR(ShareStoredArrays(still_wanted));
  const Plan& plan = planned_.plan();
  const auto stored = absl::MakeSpan(plan.tensors).first(plan.stored_apart);
  const auto is_new = [&](const PlannedTensor& tensor) {
    return !tensor.input || !inputs_[*tensor.input].storage;
  };
  int64_t bytes = plan.workspace_bytes;
  for (const PlannedTensor& tensor : stored) {
    if (is_new(tensor)) bytes = SaturatingAdd(bytes, StorageBytesOf(tensor.type));
  }
  // A request runs even if there is no room to undo it.
  std::optional<Reservation> reservation =
      plan.backup_bytes > 0 ? allotment_.TryToReserve(SaturatingAdd(bytes, plan.backup_bytes),
                                                      Allotment::Need::kOptional)
                            : std::nullopt;
  saves_ = reservation.has_value();
  if (!reservation) {
    ASSIGN_OR_RETURN(Reservation needed, allotment_.Reserve(bytes, "the request"));
    reservation.emplace(std::move(needed));
  }

  tensors_.reserve(stored.size());
  for (const PlannedTensor& planned : stored) {
    Tensor& tensor = tensors_.emplace_back(planned.input ? inputs_[*planned.input] : Tensor());
    if (tensor.storage) continue;
    ASSIGN_OR_RETURN(tensor, MakeTensor(allotment_, planned.type, *reservation, still_wanted));
    if (planned.input) inputs_[*planned.input] = tensor;
  }
  if (const int64_t room = plan.workspace_bytes + (saves_ ? plan.backup_bytes : 0); room > 0) {
    ASSIGN_OR_RETURN(Layout layout, Layout::Dense({room}));
    ASSIGN_OR_RETURN(workspace_,
                     MakeTensor(allotment_, {.dtype = Dtype::kU8, .layout = std::move(layout)},
                                *reservation, still_wanted));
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
                        .is_streamed = output.is_streamed});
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
  const std::optional<Reservation> visit = std::move(visit_);
  inputs_.clear();

  absl::InlinedVector<uintptr_t, 8> addresses;
  absl::InlinedVector<LockTable::Claim, 4> claims;
  for (const Tensor& tensor : tensors) {
    const PlannedTensor& planned = planned_.plan().tensors[addresses.size()];
    addresses.push_back(AddressOf(tensor));
    if (HandleOf(planned))
      claims.push_back({.lock = &tensor.storage->lock, .exclusive = planned.written});
  }
  // It queues before it compiles, so that a later request cannot overtake it by being warm.
  LockTable::Ticket ticket(team_.storage_locks(), claims);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Program> program,
                   allotment_.programs().Compile(std::move(planned_), still_wanted));
  RETURN_IF_ERROR(ticket.Wait(still_wanted));

  const std::vector<std::weak_ptr<PreparedCopy>> copies =
      UpdateCopies(*program, tensors, allotment_.copies());
  const Bindings bindings{.tensors = addresses,
                          .workspace = AddressOf(workspace),
                          .inputs = computation_.request.inputs,
                          .copies = copies,
                          .saves = saves_};
  Writes writes(*program, bindings, tensors, allotment_);
  RETURN_IF_ERROR(writes.Begin(team_.names().shelf()));
  return RunToEnd(*program->Start(bindings), listener, still_wanted, writes);
}

absl::Status Job::RunToEnd(Launch& launch, const Listener* listener, StillWanted still_wanted,
                           const Writes& writes) {
  const bool wants_tiles = listener != nullptr && listener->wants_tiles;
  const bool wants_progress = listener != nullptr && listener->wants_progress;
  Scheduler::Clock::time_point next_progress;
  std::vector<FinishedTile> tiles;
  Scheduler::Turn turn(allotment_.account());
  absl::Status stopped;  // By the client.
  absl::Status failed;   // On the device.
  const auto is_wanted = [&] { return stopped = still_wanted(); };
  for (bool has_begun = false; !launch.done() && stopped.ok() && failed.ok(); has_begun = true) {
    tiles.clear();
    const absl::Status status = turn.RunSlice(launch, wants_tiles ? &tiles : nullptr, is_wanted);
    waited_seconds_ = turn.waited_seconds();
    if (!stopped.ok() && !has_begun) {
      writes.Forgo();
      return stopped;
    }
    if (stopped.ok()) failed = status;
    if (status.ok() &&
        (!tiles.empty() || (wants_progress && Scheduler::Clock::now() >= next_progress))) {
      turn.Release();
      stopped = listener->hear(tiles, launch.progress());
      next_progress = Scheduler::Clock::now() + kProgressInterval;
    }
    if (status.ok() && stopped.ok() && !launch.done()) stopped = still_wanted();
  }
  turn.Release();
  if (stopped.ok() && failed.ok()) {
    writes.Commit();
  } else {
    writes.Settle(launch, /*can_go_on=*/failed.ok());
  }
  return failed.ok() ? stopped : failed;
}

}  // namespace tilepool
