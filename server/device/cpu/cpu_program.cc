#include "server/device/cpu/cpu_program.h"

#include <optional>
#include <utility>

#include "server/device/cpu/constants.h"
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

class CpuProgram : public Runnable {
 public:
  CpuProgram(Executable executable, std::vector<std::shared_ptr<const Module>> modules,
             Workers& workers)
      : executable_(std::move(executable)), modules_(std::move(modules)), workers_(workers) {
    executable_.sources = std::vector<std::string>();
    auto module = modules_.begin();
    for (const ExecutableKernel& kernel : executable_.kernels) {
      CompiledKernel& compiled = kernels_.emplace_back(CompiledKernel{.kernel = kernel});
      if (kernel.is_empty()) continue;
      const Module& code = **module++;
      const auto& steps = std::get<CpuSteps>(kernel.on_target);
      compiled.entry = reinterpret_cast<tile::Entry*>(code.Symbol(tile::kEntryName));
      compiled.bounds = reinterpret_cast<tile::BoundsEntry*>(code.Symbol(tile::kBoundsEntryName));
      compiled.passes.emplace_back(kernel.tiling, steps, false);
      if (kernel.tiling.merges) compiled.passes.emplace_back(kernel.tiling, steps, true);
    }
  }

  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings& bindings) const override;

  [[nodiscard]] absl::Span<const Constant> constants() const override { return constants_.list; }
  // The copy that the invocation at `position` reads, or null.
  [[nodiscard]] std::shared_ptr<PreparedCopy> CopyFor(size_t position,
                                                      const Bindings& bindings) const {
    const std::optional<int> constant = constants_.by_invocation[position];
    return constant && !bindings.copies.empty() ? bindings.copies[*constant].lock() : nullptr;
  }

  [[nodiscard]] const Executable& executable() const { return executable_; }
  [[nodiscard]] const std::vector<CompiledKernel>& kernels() const { return kernels_; }
  [[nodiscard]] Workers& workers() const { return workers_; }

 private:
  Executable executable_;
  Constants constants_ = Constants::Of(executable_);
  std::vector<std::shared_ptr<const Module>> modules_;
  Workers& workers_;
  std::vector<CompiledKernel> kernels_;
};

class CpuLaunch : public Launch {
 public:
  CpuLaunch(const CpuProgram& program, const Bindings& bindings)
      : program_(program),
        executable_(program.executable()),
        bindings_(bindings),
        cursor_(executable_, bindings) {}

  absl::Status RunSlice(std::chrono::nanoseconds budget,
                        std::vector<FinishedTile>* finished) override {
    const auto deadline = Pass::Clock::now() + budget;
    while (!done()) {
      const Invocation& invocation = cursor_.invocation();
      const CompiledKernel& compiled = program_.kernels()[invocation.kernel];
      Pass& pass = pass_ ? *pass_ : StartPass(compiled);
      const std::optional<int> output = finished != nullptr ? invocation.streams : std::nullopt;
      std::vector<Region> tiles;
      pass.Run(program_.workers(), deadline, program_.CopyFor(cursor_.position(), bindings_).get(),
               output ? &tiles : nullptr);
      if (pass.fault() != 0) return ExplainFault(invocation, pass.fault());
      if (output) ReportTiles(compiled.kernel, *output, tiles, *finished);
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
    arguments_ = ArgumentsOf(cursor_.invocation(), bindings_, cursor_.block_start());
    // A model's weights will have pushed these out of the caches.
    if (position + 2 < executable_.invocations.size()) {
      const Invocation& next = executable_.invocations[position + 1];
      PrefetchWhole(program_.kernels()[next.kernel]);
      PrefetchWhole(executable_.KernelOf(next));
      PrefetchWhole(executable_.invocations[position + 2]);
    }
    const auto address = bindings_.workspace + cursor_.invocation().scratch_offset;
    auto* scratch = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    return pass_.emplace(compiled, compiled.passes[pass_number_], arguments_.data(), scratch);
  }

  const CpuProgram& program_;
  const Executable& executable_;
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

std::unique_ptr<const Runnable> MakeCpuProgram(Executable executable,
                                               std::vector<std::shared_ptr<const Module>> modules,
                                               Workers& workers) {
  return std::make_unique<CpuProgram>(std::move(executable), std::move(modules), workers);
}

}  // namespace tilepool
