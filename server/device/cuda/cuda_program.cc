#include "server/device/cuda/cuda_program.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "core/status.h"
#include "server/device/cuda/slicer.h"
#include "server/device/cuda/tensor_map.h"
#include "server/device/launch/cursor.h"
#include "server/device/launch/tiles.h"

namespace tilepool {
namespace {

// About what a launch that does nothing takes.
constexpr double kLaunchSeconds = 4e-6;

// The share of its budget that a long pass gets until it has been timed, for estimates can be far
// out.
constexpr double kUntimedShare = 1.0 / 16;

// Listing finished tiles holds the device, so a slice that is streamed finishes only so many.
constexpr int64_t kMostReportedShares = int64_t{1} << 14;

// One pass of one kernel, with what all its launches share.
struct CompiledPass {
  CompiledPass(const ScheduledKernel& planned, size_t number, CUfunction function, const Gpu& gpu)
      : planned(planned),
        launch(std::get<GpuSchedule>(planned.on_target).launch),
        shape(launch.passes[number]),
        function(function),
        shares(planned.launcher(), number > 0),
        whole(shape, launch.wave, launch.carry_bytes > 0),
        pace(shape.step_cycles / static_cast<double>(gpu.clock_hertz)) {}

  const ScheduledKernel& planned;
  const GpuLaunch& launch;
  const GpuPass& shape;
  CUfunction function;
  const Shares shares;
  const Slicer whole;
  mutable Pace pace;
};

class CudaProgram : public Program {
 public:
  CudaProgram(Plan plan, std::vector<std::shared_ptr<const CudaModule>> modules, KernelQueue& queue)
      : plan_(std::move(plan)), modules_(std::move(modules)), queue_(queue) {}

  absl::Status Load(const Gpu& gpu) {
    auto next_module = modules_.begin();
    std::vector<std::vector<NodeId>> parameters;
    for (const ScheduledKernel& kernel : plan_.kernels) {
      parameters.push_back(kernel.schedule().Parameters());
      std::deque<CompiledPass>& passes = passes_.emplace_back();
      if (kernel.launcher().tiles() == 0) continue;
      const CudaModule& module = **next_module++;
      const GpuLaunch& launch = std::get<GpuSchedule>(kernel.on_target).launch;
      if (launch.passes.empty()) return absl::InternalError("a kernel has no pass for a GPU");
      for (size_t number = 0; number < launch.passes.size(); ++number) {
        if (launch.passes[number].cubes == 0) continue;
        const char* name = number == 0 ? tile::kMainEntryName : tile::kMergeEntryName;
        const CudaModule::Needs needs = {.shared_bytes = launch.shared_bytes,
                                         .registers = launch.passes[number].registers};
        ASSIGN_OR_RETURN(CUfunction function, module.Entry(queue_.context(), name, needs));
        passes.emplace_back(kernel, number, function, gpu);
      }
    }
    sources_.reserve(plan_.dispatches.size());
    for (const Dispatch& dispatch : plan_.dispatches)
      sources_.emplace_back(plan_, dispatch, parameters[dispatch.kernel]);
    return absl::OkStatus();
  }

  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  [[nodiscard]] const std::deque<CompiledPass>& PassesOf(const Dispatch& dispatch) const {
    return passes_[dispatch.kernel];
  }
  [[nodiscard]] KernelQueue& queue() const { return queue_; }
  [[nodiscard]] const std::vector<Sources>& sources() const { return sources_; }

 private:
  Plan plan_;
  std::vector<std::shared_ptr<const CudaModule>> modules_;
  KernelQueue& queue_;
  std::deque<std::deque<CompiledPass>> passes_;  // By kernel.
  std::vector<Sources> sources_;                 // By dispatch.
};

// A slice is either a run of whole passes, each of which is short, or a part of one long pass.
class CudaLaunch : public Launch {
 public:
  CudaLaunch(const CudaProgram& program, const Bindings& bindings)
      : program_(program), plan_(program.plan()), bindings_(bindings), cursor_(plan_, bindings) {}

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
      RETURN_IF_ERROR(Describe(pieces[i], calls[i]));
      foretold += SecondsOf(pieces[i].pass, pieces[i].part.beats);
    }

    ASSIGN_OR_RETURN(const KernelQueue::Outcome outcome,
                     program_.queue().Run(absl::MakeSpan(calls), is_first));
    seconds_ += outcome.seconds;
    for (size_t i = 0; i < pieces.size(); ++i) {
      const CompiledPass& pass = pieces[i].pass;
      if (outcome.faults[i] != 0) {
        failed_ = pieces[i].position;
        return ExplainFault(plan_, plan_.dispatches[pieces[i].position], outcome.faults[i]);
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
    size_t position;  // Of its dispatch.
    int64_t block_start;
  };

  [[nodiscard]] const CompiledPass& CurrentPass() const {
    return program_.PassesOf(cursor_.dispatch())[pass_];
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
    if (ends && ++pass_ == program_.PassesOf(cursor_.dispatch()).size()) {
      pass_ = 0;
      cursor_.Next();
    }
    return piece;
  }

  absl::Status Describe(const Piece& piece, KernelCall& call) const {
    const GpuLaunch& launch = piece.pass.launch;
    const uint64_t scratch = bindings_.workspace + plan_.dispatches[piece.position].scratch_offset;
    call = {.function = piece.pass.function,
            .grid = static_cast<unsigned>(piece.part.cubes.size()),
            .threads = static_cast<unsigned>(piece.pass.shape.threads),
            .shared_bytes = static_cast<unsigned>(launch.shared_bytes),
            .slice = {.first_cube = piece.part.cubes.begin,
                      .turns = piece.part.turns,
                      .blocks = piece.part.blocks,
                      .steps = piece.part.steps,
                      .carry = scratch + launch.partials_bytes,
                      .partials = scratch},
            .arguments = program_.sources()[piece.position].In(bindings_, piece.block_start)};
    call.arguments.insert(call.arguments.end(), launch.geometry.begin(), launch.geometry.end());
    for (const TensorMap& map : launch.maps) {
      RETURN_IF_ERROR(EncodeTensorMap(program_.queue().context().driver(), map,
                                      call.arguments[map.slot], call.maps.emplace_back()));
    }
    return absl::OkStatus();
  }

  [[nodiscard]] std::optional<int> OutputOf(const CompiledPass& pass, size_t position) const {
    return pass.shares.finishes_tiles() ? plan_.dispatches[position].streams : std::nullopt;
  }

  void Report(const Piece& piece, std::vector<FinishedTile>& finished) const {
    const auto& [pass, part, is_whole, position, block_start] = piece;
    const std::optional<int> output = OutputOf(pass, position);
    if (!output || !part.ends_turns) return;
    std::vector<Region> boxes;
    if (is_whole) {
      Region& all = boxes.emplace_back();
      for (int axis = 0; axis < pass.planned.launcher().rank(); ++axis) {
        all.push_back({.end = pass.planned.launcher().size(axis)});
      }
    } else {
      boxes = TilesOf(pass.shares, part.cubes, part.turns);
    }
    ReportTiles(pass.planned.kernel(), *output, boxes, finished);
  }

  const CudaProgram& program_;
  const Plan& plan_;
  Bindings bindings_;
  Cursor cursor_;
  size_t pass_ = 0;               // Among its dispatch's.
  std::optional<Slicer> slicer_;  // Of a pass that is partly done.
  bool has_run_ = false;
  std::optional<size_t> failed_;  // The dispatch that had a fault.
  double seconds_ = 0;
};

std::unique_ptr<Launch> CudaProgram::Start(const Bindings& bindings) const {
  return std::make_unique<CudaLaunch>(*this, bindings);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Program>> MakeCudaProgram(
    Plan plan, std::vector<std::shared_ptr<const CudaModule>> modules, const Gpu& gpu,
    KernelQueue& queue) {
  auto program = std::make_shared<CudaProgram>(std::move(plan), std::move(modules), queue);
  RETURN_IF_ERROR(program->Load(gpu));
  return program;
}

}  // namespace tilepool
