#include "server/device/cpu/cpu_program.h"

#include <optional>
#include <utility>

#include "server/device/cpu/pass.h"
#include "server/device/launch/calling.h"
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
    for (const ScheduledKernel& planned : plan_.kernels) {
      const auto& schedule = std::get<CpuSchedule>(planned.on_target);
      if (schedule.launcher.tiles() == 0) continue;
      const Module& code = **module++;
      CompiledKernel compiled{
          .planned = planned,
          .schedule = schedule,
          .entry = reinterpret_cast<tile::Entry*>(code.Symbol(tile::kEntryName)),
          .bounds = reinterpret_cast<tile::BoundsEntry*>(code.Symbol(tile::kBoundsEntryName)),
          .sources = Sources(plan_, schedule),
          .scratch = Scratch::Of(schedule, target.workers)};
      compiled.passes.emplace_back(schedule, false);
      if (schedule.launcher.partials() > 0) compiled.passes.emplace_back(schedule, true);
      kernels_.push_back(std::move(compiled));
      cost_ += schedule.cost;
    }
  }

  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  [[nodiscard]] const std::vector<CompiledKernel>& kernels() const { return kernels_; }
  [[nodiscard]] Workers& workers() const { return workers_; }
  [[nodiscard]] double cost() const { return cost_; }

 private:
  Plan plan_;
  std::vector<std::shared_ptr<const Module>> modules_;
  Workers& workers_;
  std::vector<CompiledKernel> kernels_;  // Those that have tiles.
  double cost_ = 0;
};

class CpuLaunch : public Launch {
 public:
  CpuLaunch(const CpuProgram& program, const Bindings& bindings)
      : program_(program), plan_(program.plan()), bindings_(bindings) {}

  absl::Status RunSlice(std::chrono::nanoseconds budget,
                        std::vector<FinishedTile>* finished) override {
    const auto deadline = Pass::Clock::now() + budget;
    while (!done()) {
      const CompiledKernel& compiled = program_.kernels()[kernel_];
      Pass& pass = pass_ ? *pass_ : StartPass(compiled);
      const std::optional<int> output =
          finished != nullptr ? StreamedOutputOf(plan_, compiled.planned) : std::nullopt;
      std::vector<Region> tiles;
      pass.Run(program_.workers(), deadline, output ? &tiles : nullptr);
      if (pass.fault() != 0) return ExplainFault(plan_, *compiled.schedule.kernel, pass.fault());
      if (output) ReportTiles(*compiled.schedule.kernel, *output, tiles, *finished);
      if (!pass.done()) break;

      pass_.reset();
      if (++pass_number_ == compiled.passes.size()) {
        pass_number_ = 0;
        ++kernel_;
        cost_done_ += compiled.schedule.cost;
      }
      if (Pass::Clock::now() >= deadline) break;
    }

    return absl::OkStatus();
  }

  [[nodiscard]] bool done() const override { return kernel_ == program_.kernels().size(); }

  [[nodiscard]] double progress() const override {
    if (done()) return 1;
    const double part = pass_ ? pass_->progress() : static_cast<double>(pass_number_);
    return (cost_done_ + (part * program_.kernels()[kernel_].schedule.cost)) / program_.cost();
  }

 private:
  Pass& StartPass(const CompiledKernel& compiled) {
    arguments_ = compiled.sources.In(bindings_);
    if (kernel_ + 2 < program_.kernels().size()) {
      PrefetchWhole(program_.kernels()[kernel_ + 1].schedule);
      PrefetchWhole(program_.kernels()[kernel_ + 2]);
    }
    const auto address = bindings_.workspace + compiled.planned.scratch_offset;
    auto* scratch = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    return pass_.emplace(compiled, compiled.passes[pass_number_], arguments_.data(), scratch);
  }

  const CpuProgram& program_;
  const Plan& plan_;
  Bindings bindings_;
  size_t kernel_ = 0;
  size_t pass_number_ = 0;
  double cost_done_ = 0;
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
