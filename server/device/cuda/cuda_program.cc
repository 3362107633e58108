#include "server/device/cuda/cuda_program.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "core/status.h"
#include "server/device/cuda/slicer.h"
#include "server/device/cuda/tensor_map.h"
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
  CompiledPass(const Plan& plan, const ScheduledKernel& planned, size_t number, CUfunction function,
               const Gpu& gpu)
      : planned(planned),
        launch(std::get<GpuSchedule>(planned.on_target).launch),
        shape(launch.passes[number]),
        function(function),
        sources(plan, planned.schedule()),
        shares(planned.launcher(), number > 0),
        whole(shape, launch.wave, launch.carry_bytes > 0),
        pace(shape.step_cycles / static_cast<double>(gpu.clock_hertz)),
        cost(kLaunchSeconds + (whole.beats() * pace.seconds())) {}

  const ScheduledKernel& planned;
  const GpuLaunch& launch;
  const GpuPass& shape;
  CUfunction function;
  const Sources sources;
  const Shares shares;
  const Slicer whole;
  mutable Pace pace;
  const double cost;  // Its weight in a launch's progress.
};

class CudaProgram : public Program {
 public:
  CudaProgram(Plan plan, std::vector<std::shared_ptr<const CudaModule>> modules, KernelQueue& queue)
      : plan_(std::move(plan)), modules_(std::move(modules)), queue_(queue) {}

  absl::Status Load(const Gpu& gpu) {
    auto next_module = modules_.begin();
    for (const ScheduledKernel& kernel : plan_.kernels) {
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
        cost_ += passes_.emplace_back(plan_, kernel, number, function, gpu).cost;
      }
    }
    return absl::OkStatus();
  }

  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  [[nodiscard]] const std::deque<CompiledPass>& passes() const { return passes_; }
  [[nodiscard]] KernelQueue& queue() const { return queue_; }
  [[nodiscard]] double cost() const { return cost_; }

 private:
  Plan plan_;
  std::vector<std::shared_ptr<const CudaModule>> modules_;
  KernelQueue& queue_;
  std::deque<CompiledPass> passes_;
  double cost_ = 0;
};

// A slice is either a run of whole passes, each of which is short, or a part of one long pass.
class CudaLaunch : public Launch {
 public:
  CudaLaunch(const CudaProgram& program, const Bindings& bindings)
      : program_(program), plan_(program.plan()), bindings_(bindings) {}

  absl::Status RunSlice(std::chrono::nanoseconds budget,
                        std::vector<FinishedTile>* finished) override {
    if (done()) return absl::OkStatus();
    const bool is_first = pass_ == 0 && !slicer_;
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
      if (outcome.faults[i] != 0)
        return ExplainFault(plan_, pass.planned.kernel(), outcome.faults[i]);
      pass.pace.Correct(outcome.seconds / foretold);
      if (finished != nullptr) Report(pieces[i], *finished);
    }
    return absl::OkStatus();
  }

  [[nodiscard]] bool done() const override { return pass_ == program_.passes().size(); }

  [[nodiscard]] double progress() const override {
    if (done()) return 1;
    const double part = slicer_ ? slicer_->progress() : 0;
    return (cost_done_ + (part * program_.passes()[pass_].cost)) / program_.cost();
  }

  [[nodiscard]] std::optional<double> device_seconds() const override { return seconds_; }

 private:
  struct Piece {
    const CompiledPass& pass;
    Slicer::Part part;
    bool is_whole;
  };

  static double SecondsOf(const CompiledPass& pass, double beats) {
    return kLaunchSeconds + (beats * pass.pace.seconds());
  }

  // Moves on by one slice, and lists its launches.
  std::vector<Piece> Choose(double budget, bool reports) {
    std::vector<Piece> pieces;
    for (double left = budget; !done() && !slicer_ && pieces.size() < KernelQueue::kMostCalls;) {
      const CompiledPass& pass = program_.passes()[pass_];
      left -= SecondsOf(pass, pass.whole.beats());
      if (left < 0) break;
      pieces.push_back(Take(std::numeric_limits<double>::infinity()));
    }
    if (!pieces.empty()) return pieces;

    const CompiledPass& pass = program_.passes()[pass_];
    double beats = budget * (pass.pace.measured() ? 1 : kUntimedShare) / pass.pace.seconds();
    if (reports && OutputOf(pass)) {
      beats = std::min(beats, pass.whole.BeatsOfShares(kMostReportedShares));
    }
    pieces.push_back(Take(beats));
    return pieces;
  }

  Piece Take(double beats) {
    const CompiledPass& pass = program_.passes()[pass_];
    const bool is_new = !slicer_;
    Slicer& slicer = slicer_ ? *slicer_ : slicer_.emplace(pass.whole);
    const Slicer::Part part = slicer.Next(beats);
    const bool ends = slicer.done();
    if (ends) {
      slicer_.reset();
      cost_done_ += pass.cost;
      ++pass_;
    }
    return {.pass = pass, .part = part, .is_whole = is_new && ends};
  }

  absl::Status Describe(const Piece& piece, KernelCall& call) const {
    const GpuLaunch& launch = piece.pass.launch;
    const uint64_t scratch = bindings_.workspace + piece.pass.planned.scratch_offset;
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
            .arguments = piece.pass.sources.In(bindings_)};
    call.arguments.insert(call.arguments.end(), launch.geometry.begin(), launch.geometry.end());
    for (const TensorMap& map : launch.maps) {
      RETURN_IF_ERROR(EncodeTensorMap(program_.queue().context().driver(), map,
                                      call.arguments[map.slot], call.maps.emplace_back()));
    }
    return absl::OkStatus();
  }

  [[nodiscard]] std::optional<int> OutputOf(const CompiledPass& pass) const {
    return pass.shares.finishes_tiles() ? StreamedOutputOf(plan_, pass.planned) : std::nullopt;
  }

  void Report(const Piece& piece, std::vector<FinishedTile>& finished) const {
    const auto& [pass, part, is_whole] = piece;
    const std::optional<int> output = OutputOf(pass);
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
  size_t pass_ = 0;
  std::optional<Slicer> slicer_;  // Of a pass that is partly done.
  double cost_done_ = 0;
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
