#include "server/device/cuda/cuda_program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "core/status.h"
#include "server/device/cuda/slicer.h"
#include "server/device/launch/cursor.h"
#include "server/device/launch/tiles.h"

namespace tilepool {
namespace {

// About what a launch that does nothing takes.
constexpr double kLaunchSeconds = 4e-6;

// From here on, kernels begin with griddepcontrol.wait.
constexpr int kFirstWithEarlyStarts = 90;

// The share of its budget that a long pass gets until it has been timed, for estimates can be far
// out.
constexpr double kUntimedShare = 1.0 / 16;

// Listing finished tiles holds the device, so a slice that is streamed finishes only so many.
constexpr int64_t kMostReportedShares = int64_t{1} << 14;

template <typename Numbers>
void Append(const Numbers& numbers, Arguments& arguments) {
  const auto words =
      std::bit_cast<std::array<tile::Argument, sizeof(Numbers) / sizeof(tile::Argument)>>(numbers);
  arguments.insert(arguments.end(), words.begin(), words.end());
}

// One pass of one kernel, with what all its launches share.
struct CompiledPass {
  CompiledPass(const ExecutableKernel& kernel, size_t number,
               std::shared_ptr<const CudaModule> module, CUfunction function, const Gpu& gpu)
      : kernel(kernel),
        launch(std::make_shared<GpuLaunch>(std::get<GpuLaunch>(kernel.on_target))),
        shape(launch->passes[number]),
        module(std::move(module)),
        function(function),
        may_start_early(gpu.architecture >= kFirstWithEarlyStarts),
        shares(kernel.tiling, number > 0),
        whole(shape, launch->wave, launch->carry_bytes > 0),
        pace(shape.step_cycles / static_cast<double>(gpu.clock_hertz)) {}

  const ExecutableKernel& kernel;
  const std::shared_ptr<const GpuLaunch> launch;
  const GpuPass& shape;
  const std::shared_ptr<const CudaModule> module;
  CUfunction function;
  const bool may_start_early;
  const Shares shares;
  const Slicer whole;
  mutable Pace pace;
};

class CudaProgram : public Runnable {
 public:
  CudaProgram(Executable executable, std::vector<std::shared_ptr<const CudaModule>> modules,
              KernelQueue& queue)
      : executable_(std::move(executable)), modules_(std::move(modules)), queue_(queue) {}

  absl::Status Load(const Gpu& gpu) {
    auto next_module = modules_.begin();
    for (const ExecutableKernel& kernel : executable_.kernels) {
      std::deque<CompiledPass>& passes = passes_.emplace_back();
      if (kernel.is_empty()) continue;
      const std::shared_ptr<const CudaModule>& module = *next_module++;
      const auto& launch = std::get<GpuLaunch>(kernel.on_target);
      if (launch.passes.empty()) return absl::InternalError("a kernel has no pass for a GPU");
      for (size_t number = 0; number < launch.passes.size(); ++number) {
        if (launch.passes[number].cubes == 0) continue;
        const char* name = number == 0 ? tile::kMainEntryName : tile::kMergeEntryName;
        const CudaModule::Needs needs = {.shared_bytes = launch.passes[number].shared_bytes,
                                         .registers = launch.passes[number].registers};
        ASSIGN_OR_RETURN(CUfunction function, module->Entry(queue_.context(), name, needs));
        passes.emplace_back(kernel, number, module, function, gpu);
      }
    }
    return absl::OkStatus();
  }

  [[nodiscard]] const Executable& executable() const { return executable_; }
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  [[nodiscard]] const std::deque<CompiledPass>& PassesOf(const Invocation& invocation) const {
    return passes_[invocation.kernel];
  }
  [[nodiscard]] KernelQueue& queue() const { return queue_; }

 private:
  Executable executable_;
  std::vector<std::shared_ptr<const CudaModule>> modules_;
  KernelQueue& queue_;
  std::deque<std::deque<CompiledPass>> passes_;  // By kernel.
};

// A slice is either a run of whole passes, each of which is short, or a part of one long pass.
class CudaLaunch : public Launch {
 public:
  CudaLaunch(const CudaProgram& program, const Bindings& bindings)
      : program_(program),
        executable_(program.executable()),
        bindings_(bindings),
        cursor_(executable_, bindings) {}

  absl::Status RunSlice(std::chrono::nanoseconds budget,
                        std::vector<FinishedTile>* finished) override {
    if (done()) return absl::OkStatus();
    const bool is_first = !std::exchange(has_run_, true);
    const std::vector<Piece> pieces =
        Choose(std::chrono::duration<double>(budget).count(), finished != nullptr);
    RETURN_IF_ERROR(program_.queue().context().Enter());
    std::vector<KernelCall> calls(pieces.size());
    double foretold = 0;
    for (size_t i = 0; i < pieces.size(); ++i) {
      calls[i] = CallOf(pieces[i]);
      foretold += SecondsOf(pieces[i].pass, pieces[i].part.beats);
    }

    ASSIGN_OR_RETURN(const KernelQueue::Outcome outcome,
                     program_.queue().Run(absl::MakeSpan(calls), is_first));
    seconds_ += outcome.seconds;
    for (size_t i = 0; i < pieces.size(); ++i) {
      const CompiledPass& pass = pieces[i].pass;
      if (outcome.faults[i] != 0) {
        failed_ = pieces[i].position;
        return ExplainFault(executable_.invocations[pieces[i].position], outcome.faults[i]);
      }
      pass.pace.Correct(outcome.seconds / foretold);
      if (finished != nullptr) Report(pieces[i], *finished);
    }
    return absl::OkStatus();
  }

  [[nodiscard]] bool done() const override { return !failed_ && cursor_.done(); }
  [[nodiscard]] size_t position() const override { return failed_.value_or(cursor_.position()); }

  [[nodiscard]] double progress() const override {
    const double part = slicer_ ? slicer_->progress() : 0;
    return cursor_.Progress(pass_ > 0 ? 1 : part);
  }

  [[nodiscard]] std::optional<double> device_seconds() const override { return seconds_; }

 private:
  struct Piece {
    const CompiledPass& pass;
    Slicer::Part part;
    bool is_whole;
    size_t position;  // Of its invocation.
    int64_t block_start;
  };

  [[nodiscard]] const CompiledPass& CurrentPass() const {
    return program_.PassesOf(cursor_.invocation())[pass_];
  }

  static double SecondsOf(const CompiledPass& pass, double beats) {
    return kLaunchSeconds + (beats * pass.pace.seconds());
  }

  // Moves on by one slice, and lists its launches.
  std::vector<Piece> Choose(double budget, bool reports) {
    std::vector<Piece> pieces;
    for (double left = budget; !done() && !slicer_ && pieces.size() < KernelQueue::kMostCalls;) {
      const CompiledPass& pass = CurrentPass();
      left -= SecondsOf(pass, pass.whole.beats());
      if (left < 0) break;
      pieces.push_back(Take(std::numeric_limits<double>::infinity()));
      if (bindings_.is_timed && pass_ == 0) break;
    }
    if (!pieces.empty()) return pieces;

    const CompiledPass& pass = CurrentPass();
    double beats = budget * (pass.pace.measured() ? 1 : kUntimedShare) / pass.pace.seconds();
    if (reports && OutputOf(pass, cursor_.position())) {
      beats = std::min(beats, pass.whole.BeatsOfShares(kMostReportedShares));
    }
    pieces.push_back(Take(beats));
    return pieces;
  }

  Piece Take(double beats) {
    const CompiledPass& pass = CurrentPass();
    const bool is_new = !slicer_;
    Slicer& slicer = slicer_ ? *slicer_ : slicer_.emplace(pass.whole);
    const Slicer::Part part = slicer.Next(beats);
    const bool ends = slicer.done();
    Piece piece{.pass = pass,
                .part = part,
                .is_whole = is_new && ends,
                .position = cursor_.position(),
                .block_start = cursor_.block_start()};
    if (ends) slicer_.reset();
    if (ends && ++pass_ == program_.PassesOf(cursor_.invocation()).size()) {
      pass_ = 0;
      cursor_.Next();
    }
    return piece;
  }

  [[nodiscard]] KernelCall CallOf(const Piece& piece) const {
    const GpuLaunch& launch = *piece.pass.launch;
    const uint64_t scratch =
        bindings_.workspace + executable_.invocations[piece.position].scratch_offset;
    const GpuPass& shape = piece.pass.shape;
    const int64_t cubes = piece.part.cubes.size();
    KernelCall call = {.module = piece.pass.module,
                       .launch = piece.pass.launch,
                       .function = piece.pass.function,
                       .grid = static_cast<unsigned>(
                           (shape.deals ? std::min(cubes, launch.wave) : cubes) * shape.members),
                       .threads = static_cast<unsigned>(shape.threads),
                       .shared_bytes = static_cast<unsigned>(shape.shared_bytes),
                       .may_fault = !executable_.invocations[piece.position].slots.empty(),
                       .may_start_early = piece.pass.may_start_early,
                       .slice = {.cubes = piece.part.cubes,
                                 .turns = piece.part.turns,
                                 .blocks = piece.part.blocks,
                                 .steps = piece.part.steps,
                                 .carry = scratch + launch.partials_bytes,
                                 .partials = scratch},
                       .arguments = ArgumentsOf(executable_.invocations[piece.position], bindings_,
                                                piece.block_start)};
    const Tiling& tiling = piece.pass.kernel.tiling;
    Append(tiling.counts, call.arguments);
    for (const tile::AxisCut& axis : tiling.axes) Append(axis, call.arguments);
    return call;
  }

  [[nodiscard]] std::optional<int> OutputOf(const CompiledPass& pass, size_t position) const {
    return pass.shares.finishes_tiles() ? executable_.invocations[position].streams : std::nullopt;
  }

  void Report(const Piece& piece, std::vector<FinishedTile>& finished) const {
    const auto& [pass, part, is_whole, position, block_start] = piece;
    const std::optional<int> output = OutputOf(pass, position);
    if (!output || !part.ends_turns) return;
    std::vector<Region> boxes;
    if (is_whole) {
      Region& all = boxes.emplace_back();
      for (const tile::AxisCut& axis : pass.kernel.tiling.axes) all.push_back({.end = axis.size});
    } else {
      boxes = TilesOf(pass.shares, part.cubes, part.turns);
    }
    ReportTiles(pass.kernel, *output, boxes, finished);
  }

  const CudaProgram& program_;
  const Executable& executable_;
  Bindings bindings_;
  Cursor cursor_;
  size_t pass_ = 0;               // Among its invocation's.
  std::optional<Slicer> slicer_;  // Of a pass that is partly done.
  bool has_run_ = false;
  std::optional<size_t> failed_;  // The invocation that had a fault.
  double seconds_ = 0;
};

std::unique_ptr<Launch> CudaProgram::Start(const Bindings& bindings) const {
  return std::make_unique<CudaLaunch>(*this, bindings);
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Runnable>> MakeCudaProgram(
    Executable executable, std::vector<std::shared_ptr<const CudaModule>> modules, const Gpu& gpu,
    KernelQueue& queue) {
  auto program = std::make_unique<CudaProgram>(std::move(executable), std::move(modules), queue);
  RETURN_IF_ERROR(program->Load(gpu));
  return program;
}

}  // namespace tilepool
