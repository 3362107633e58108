#include "server/device/cuda/attendant.h"

#include <optional>

#include "core/status.h"
#include "server/device/cuda/card.h"
#include "server/device/cuda/cuda_program.h"

namespace tilepool {

template <typename Kind>
absl::StatusOr<std::shared_ptr<Kind>> Attendant::Find(WorkerId id) {
  const std::scoped_lock lock(mutex_);
  const auto found = things_.find(id);
  if (found != things_.end()) return std::get<std::shared_ptr<Kind>>(found->second);
  return absl::UnavailableError("the GPU was restarted while the request was under way");
}

void Attendant::Keep(WorkerId id, Thing thing) {
  const std::scoped_lock lock(mutex_);
  things_.emplace(id, std::move(thing));
}

void Attendant::Release(absl::Span<const WorkerId> ids) {
  for (const WorkerId id : ids) {
    decltype(things_)::node_type released;  // The driver is called once the lock is released.
    const std::scoped_lock lock(mutex_);
    released = things_.extract(id);
  }
}

absl::StatusOr<AskDescribe::Answer> Attendant::Answer(AskDescribe question, size_t) {
  ASSIGN_OR_RETURN(driver_, Driver::Open(listener_));
  AskDescribe::Answer answer;
  RETURN_IF_ERROR(driver_->cuDeviceGetCount(&answer.device_count));
  const int count = answer.device_count;
  if (count == 0) return absl::NotFoundError("the CUDA driver shows no GPU");
  const auto describe = [&]() -> absl::Status {
    if (question.ordinal >= count) {
      return absl::NotFoundError(
          absl::StrFormat("the driver shows only %d GPU%s", count, count == 1 ? "" : "s"));
    }
    RETURN_IF_ERROR(driver_->cuDeviceGet(&device_, question.ordinal));
    ASSIGN_OR_RETURN(answer.card, DescribeCard(*driver_, device_));
    return absl::OkStatus();
  };
  answer.usable = describe();
  gpu_ = answer.card.gpu;
  return answer;
}

absl::StatusOr<AskOpen::Answer> Attendant::Answer(const AskOpen& question, size_t) {
  ASSIGN_OR_RETURN(context_, Context::Open(driver_, device_));
  ASSIGN_OR_RETURN(allocator_, CudaAllocator::Make(context_));
  ASSIGN_OR_RETURN(copier_, Copier::Make(context_, allocator_->stream(), shared_));
  std::optional<Spinner> spinner;
  if (question.spin_cycles > 0) {
    ASSIGN_OR_RETURN(spinner,
                     Spinner::Make(*context_, question.spinner.bytes, question.spin_cycles));
  }
  ASSIGN_OR_RETURN(queue_,
                   KernelQueue::Make(context_, *allocator_, std::move(spinner), question.patience));
  return allocator_->capacity();
}

absl::StatusOr<std::monostate> Attendant::Answer(AskAllocate question, size_t) {
  ASSIGN_OR_RETURN(std::shared_ptr<Allocation> memory, allocator_->Allocate(question.bytes));
  Keep(question.memory, std::move(memory));
  return std::monostate();
}

absl::StatusOr<std::monostate> Attendant::Answer(AskZero question, size_t) {
  ASSIGN_OR_RETURN(const auto memory, Find<Allocation>(question.memory));
  RETURN_IF_ERROR(allocator_->Zero(*memory, question.range));
  return std::monostate();
}

absl::StatusOr<std::monostate> Attendant::Answer(const AskCopy& question, size_t lane) {
  ASSIGN_OR_RETURN(const uintptr_t address, AddressOf(question.memory));
  RETURN_IF_ERROR(copier_->Copy(lane, question, address));
  return std::monostate();
}

absl::StatusOr<std::monostate> Attendant::Answer(AskLoad question, size_t) {
  {
    const std::scoped_lock lock(mutex_);
    absl::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
  }
  std::vector<std::shared_ptr<const CudaModule>> modules;
  for (const KernelImage& image : question.images) {
    ASSIGN_OR_RETURN(modules.emplace_back(), ModuleOf(image));
  }
  ASSIGN_OR_RETURN(
      std::shared_ptr<const Runnable> program,
      MakeCudaProgram(std::move(question.executable), std::move(modules), gpu_, *queue_));
  Keep(question.program, std::move(program));
  return std::monostate();
}

absl::StatusOr<AskSlice::Answer> Attendant::Answer(const AskSlice& question, size_t) {
  if (question.start) RETURN_IF_ERROR(Start(question.launch, *question.start));
  ASSIGN_OR_RETURN(const auto running, Find<Running>(question.launch));
  Launch& launch = *running->launch;
  AskSlice::Answer answer;
  answer.status =
      launch.RunSlice(question.budget, question.wants_tiles ? &answer.finished : nullptr);
  answer.is_done = launch.done();
  answer.position = launch.position();
  answer.progress = launch.progress();
  answer.device_seconds = launch.device_seconds().value_or(0);
  return answer;
}

absl::StatusOr<uintptr_t> Attendant::AddressOf(WorkerId memory) {
  if (memory == 0) return 0;
  ASSIGN_OR_RETURN(const auto allocation, Find<Allocation>(memory));
  return allocation->address();
}

absl::StatusOr<std::shared_ptr<const CudaModule>> Attendant::ModuleOf(const KernelImage& image) {
  {
    const std::scoped_lock lock(mutex_);
    if (std::shared_ptr<const CudaModule> module = modules_[image.id].lock()) return module;
  }
  ASSIGN_OR_RETURN(auto module, CudaModule::Load(*context_, image.bytes));
  const std::scoped_lock lock(mutex_);
  modules_[image.id] = module;
  return module;
}

absl::Status Attendant::Start(WorkerId id, const LaunchStart& start) {
  const auto running = std::make_shared<Running>();
  ASSIGN_OR_RETURN(running->program, Find<const Runnable>(start.program));
  running->addresses.reserve(start.tensors.size());
  for (const WorkerId tensor : start.tensors) {
    ASSIGN_OR_RETURN(running->addresses.emplace_back(), AddressOf(tensor));
  }
  ASSIGN_OR_RETURN(const uintptr_t workspace, AddressOf(start.workspace));
  running->inputs.resize(start.scalars.empty() ? 0 : start.scalars.back().input + 1);
  for (const auto& [input, value] : start.scalars) running->inputs[input].value = value;
  running->launch = running->program->Start({.tensors = running->addresses,
                                             .workspace = workspace,
                                             .inputs = running->inputs,
                                             .saves = start.saves,
                                             .undoes = start.undoes,
                                             .is_timed = start.is_timed});
  Keep(id, running);
  return absl::OkStatus();
}

}  // namespace tilepool
