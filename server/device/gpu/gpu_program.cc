#include "server/device/gpu/gpu_program.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "server/device/launch/cursor.h"

namespace tilepool {
namespace {

class GpuProgram final : public Runnable {
 public:
  // The program in one worker.
  struct Loaded {
    std::shared_ptr<Worker> worker;
    WorkerId id = 0;
    bool has_suspect = false;
  };

  GpuProgram(Executable executable, std::vector<std::shared_ptr<const CompiledKernel>> kernels,
             std::shared_ptr<Requester> requester, Keeper& keeper, Quarantine& quarantine)
      : executable_(std::move(executable)),
        kernels_(std::move(kernels)),
        requester_(std::move(requester)),
        keeper_(keeper),
        quarantine_(quarantine) {
    for (const std::string& source : std::exchange(executable_.sources, {}))
      hashes_.push_back(absl::HashOf(source));
  }

  ~GpuProgram() override {
    if (loaded_.worker) loaded_.worker->Release(loaded_.id);
  }

  [[nodiscard]] absl::Status Prepare() const override {
    ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, keeper_.Current());
    ASSIGN_OR_RETURN(const bool has_suspect,
                     quarantine_.Check(requester_, hashes_, Quarantine::Clock::now()));
    const MutexLock lock(mutex_);
    loaded_.has_suspect = has_suspect;
    if (loaded_.worker && !loaded_.worker->has_ended()) {
      loaded_.worker->spares().KeepNextFreed();
      return absl::OkStatus();
    }
    AskLoad load{.program = NewWorkerId(), .executable = executable_};
    for (const std::shared_ptr<const CompiledKernel>& kernel : kernels_)
      load.images.push_back(kernel->image);
    RETURN_IF_ERROR(worker->Ask(load).status());
    loaded_.worker = worker;
    loaded_.id = load.program;
    return absl::OkStatus();
  }

  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  // Of the invocation at `position` or, if that is not known, of any.
  void Blame(std::optional<size_t> position) const {
    std::vector<Quarantine::KernelHash> suspects = hashes_;
    if (position) {
      const auto earlier =
          absl::MakeSpan(executable_.kernels).first(executable_.invocations[*position].kernel);
      suspects = {hashes_[std::ranges::count(earlier, false, &ExecutableKernel::is_empty)]};
    }
    quarantine_.Blame(requester_, std::move(suspects), Quarantine::Clock::now());
  }

 private:
  Executable executable_;
  const std::vector<std::shared_ptr<const CompiledKernel>> kernels_;
  std::vector<Quarantine::KernelHash> hashes_;  // One for each of those.
  const std::shared_ptr<Requester> requester_;
  Keeper& keeper_;
  Quarantine& quarantine_;

  mutable Mutex mutex_;
  mutable Loaded loaded_ ABSL_GUARDED_BY(mutex_);
};

LaunchStart StartOf(WorkerId program, const Bindings& bindings) {
  LaunchStart start{.program = program,
                    .tensors = {bindings.tensors.begin(), bindings.tensors.end()},
                    .workspace = bindings.workspace,
                    .saves = bindings.saves,
                    .undoes = bindings.undoes,
                    .is_timed = bindings.is_timed};
  for (size_t input = 0; input < bindings.inputs.size(); ++input) {
    if (const auto* scalar = std::get_if<Scalar>(&bindings.inputs[input].value))
      start.scalars.push_back({.input = input, .value = *scalar});
  }
  return start;
}

// Stands for a launch in the worker, which begins with its first slice.
class GpuRun final : public Launch {
 public:
  GpuRun(const GpuProgram& program, GpuProgram::Loaded loaded, const Cursor& cursor,
         const Bindings& bindings)
      : program_(program),
        worker_(std::move(loaded.worker)),
        is_stepped_(bindings.is_timed || loaded.has_suspect),
        start_(StartOf(loaded.id, bindings)),
        state_{.is_done = cursor.done(),
               .position = cursor.position(),
               .progress = cursor.Progress(0)} {
    start_->is_timed = is_stepped_;
  }

  ~GpuRun() override { worker_->Release(id_); }

  absl::Status RunSlice(std::chrono::nanoseconds budget,
                        std::vector<FinishedTile>* finished) override {
    if (done()) return absl::OkStatus();
    Worker::Lane lane(*worker_);
    RETURN_IF_ERROR(lane.Send(AskSlice{.launch = id_,
                                       .start = std::exchange(start_, std::nullopt),
                                       .budget = budget,
                                       .wants_tiles = finished != nullptr}));
    absl::StatusOr<AskSlice::Answer> answer = lane.Receive<AskSlice>();
    if (!answer.ok() && worker_->has_ended() && worker_->has_faulted()) {
      program_.Blame(is_stepped_ ? std::optional(position()) : std::nullopt);
      return absl::InternalError(
          absl::StrCat("while this request's kernels ran, ", worker_->fate()));
    }
    ASSIGN_OR_RETURN(state_, std::move(answer));
    if (finished != nullptr) std::ranges::move(state_.finished, std::back_inserter(*finished));
    return state_.status;
  }

  [[nodiscard]] bool done() const override { return state_.is_done; }
  [[nodiscard]] size_t position() const override { return state_.position; }
  [[nodiscard]] double progress() const override { return state_.progress; }
  [[nodiscard]] std::optional<double> device_seconds() const override {
    return state_.device_seconds;
  }

 private:
  const GpuProgram& program_;
  const std::shared_ptr<Worker> worker_;
  const WorkerId id_ = NewWorkerId();
  const bool is_stepped_;  // No slice runs more than one invocation.
  std::optional<LaunchStart> start_;
  AskSlice::Answer state_;
};

std::unique_ptr<Launch> GpuProgram::Start(const Bindings& bindings) const {
  const MutexLock lock(mutex_);
  return std::make_unique<GpuRun>(*this, loaded_, Cursor(executable_, bindings), bindings);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const CompiledKernel>> CompiledKernel::Load(std::string_view bytes) {
  return std::make_shared<const CompiledKernel>(
      KernelImage{.id = NewWorkerId(), .bytes = std::string(bytes)});
}

std::unique_ptr<const Runnable> MakeGpuProgram(
    Executable executable, std::vector<std::shared_ptr<const CompiledKernel>> kernels,
    std::shared_ptr<Requester> requester, Keeper& keeper, Quarantine& quarantine) {
  return std::make_unique<GpuProgram>(std::move(executable), std::move(kernels),
                                      std::move(requester), keeper, quarantine);
}

}  // namespace tilepool
