#include "server/device/cpu/cpu_program.h"

#include <optional>
#include <utility>

#include "server/device/cpu/pass.h"
#include "server/device/launch/calling.h"
#include "server/device/launch/cursor.h"
#include "server/device/launch/tiles.h"

namespace tilepool {
namespace {

template <typename T>
void PrefetchWhole(const T& object) {
  for (size_t byte = 0; byte < sizeof(T); byte += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + byte);
}

class CpuProgram : public Program {
 public:
  CpuProgram(Plan plan, std::vector<std::shared_ptr<const Module>> modules, const Target& target,
             Workers& workers)
      : plan_(std::move(plan)), modules_(std::move(modules)), workers_(workers) {
    auto module = modules_.begin();
    std::vector<std::vector<NodeId>> parameters;
    for (const ScheduledKernel& planned : plan_.kernels) {
      const auto& schedule = std::get<CpuSchedule>(planned.on_target);
      parameters.push_back(schedule.Parameters());
      CompiledKernel& compiled = kernels_.emplace_back(CompiledKernel{.schedule = schedule});
      if (schedule.launcher.tiles() == 0) continue;
      const Module& code = **module++;
      compiled.entry = reinterpret_cast<tile::Entry*>(code.Symbol(tile::kEntryName));
      compiled.bounds = reinterpret_cast<tile::BoundsEntry*>(code.Symbol(tile::kBoundsEntryName));
      compiled.scratch = Scratch::Of(schedule, target.workers);
      compiled.passes.emplace_back(schedule, false);
      if (schedule.launcher.partials() > 0) compiled.passes.emplace_back(schedule, true);
    }
    sources_.reserve(plan_.dispatches.size());
    for (const Dispatch& dispatch : plan_.dispatches)
      sources_.emplace_back(plan_, dispatch, parameters[dispatch.kernel]);
  }

  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  [[nodiscard]] const std::vector<CompiledKernel>& kernels() const { return kernels_; }
  [[nodiscard]] Workers& workers() const { return workers_; }
  [[nodiscard]] const std::vector<Sources>& sources() const { return sources_; }

 private:
  Plan plan_;
  std::vector<std::shared_ptr<const Module>> modules_;
  Workers& workers_;
  std::vector<CompiledKernel> kernels_;  // One that has no tiles is never run.
  std::vector<Sources> sources_;         // By dispatch.
};

class CpuLaunch : public Launch {
 public:
  CpuLaunch(const CpuProgram& program, const Bindings& bindings)
      : program_(program), plan_(program.plan()), bindings_(bindings), cursor_(plan_, bindings) {}

  absl::Status RunSlice(std::chrono::nanoseconds budget,
                        std::vector<FinishedTile>* finished) override {
    const auto deadline = Pass::Clock::now() + budget;
    while (!done()) {
      const Dispatch& dispatch = cursor_.dispatch();
      const CompiledKernel& compiled = program_.kernels()[dispatch.kernel];
      Pass& pass = pass_ ? *pass_ : StartPass(compiled);
      const std::optional<int> output = finished != nullptr ? dispatch.streams : std::nullopt;
      std::vector<Region> tiles;
      pass.Run(program_.workers(), deadline, output ? &tiles : nullptr);
      if (pass.fault() != 0) return ExplainFault(plan_, dispatch, pass.fault());
      if (output) ReportTiles(*compiled.schedule.kernel, *output, tiles, *finished);
      if (!pass.done()) break;

      pass_.reset();
      if (++pass_number_ == compiled.passes.size()) {
        pass_number_ = 0;
        cursor_.Next();
        if (bindings_.is_timed) break;
      }
      if (Pass::Clock::now() >= deadline) break;
    }

    return absl::OkStatus();
  }

  [[nodiscard]] bool done() const override { return cursor_.done(); }
  [[nodiscard]] size_t position() const override { return cursor_.position(); }

  [[nodiscard]] double progress() const override {
    return cursor_.Progress(pass_ ? pass_->progress() : static_cast<double>(pass_number_));
  }

 private:
  Pass& StartPass(const CompiledKernel& compiled) {
    const size_t position = cursor_.position();
    arguments_ = program_.sources()[position].In(bindings_, cursor_.block_start());
    if (position + 2 < plan_.dispatches.size()) {
      const CompiledKernel& next = program_.kernels()[plan_.dispatches[position + 1].kernel];
      PrefetchWhole(next);
      PrefetchWhole(
          std::get<CpuSchedule>(plan_.KernelOf(plan_.dispatches[position + 1]).on_target));
      PrefetchWhole(program_.sources()[position + 1]);
      PrefetchWhole(plan_.dispatches[position + 2]);
    }
    const auto address = bindings_.workspace + cursor_.dispatch().scratch_offset;
    auto* scratch = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    return pass_.emplace(compiled, compiled.passes[pass_number_], arguments_.data(), scratch);
  }

  const CpuProgram& program_;
  const Plan& plan_;
  Bindings bindings_;
  Cursor cursor_;
  size_t pass_number_ = 0;
  Arguments arguments_;
  std::optional<Pass> pass_;
};

std::unique_ptr<Launch> CpuProgram::Start(const Bindings& bindings) const {
  return std::make_unique<CpuLaunch>(*this, bindings);
}

}  // namespace

std::shared_ptr<const Program> MakeCpuProgram(Plan plan,
                                              std::vector<std::shared_ptr<const Module>> modules,
                                              const Target& target, Workers& workers) {
  return std::make_shared<CpuProgram>(std::move(plan), std::move(modules), target, workers);
}

}  // namespace tilepool
