#include "server/device/cpu/cpu_program.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/plan/lower.h"
#include "server/device/cpu/pass.h"

namespace tilepool {
namespace {

tile::Argument ArgumentOf(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) return std::bit_cast<tile::Argument>(*real);
  if (const auto* integer = std::get_if<int64_t>(&scalar)) return *integer;
  return std::get<bool>(scalar) ? 1 : 0;
}

class CpuProgram : public Program {
 public:
  CpuProgram(Plan plan, std::vector<std::shared_ptr<const Module>> modules, const Target& target,
             Workers& workers)
      : plan_(std::move(plan)), modules_(std::move(modules)), workers_(workers) {
    auto module = modules_.begin();
    for (const Kernel& kernel : plan_.kernels) {
      if (kernel.launcher.tiles() == 0) continue;
      CompiledKernel compiled{
          .kernel = kernel,
          .entry = reinterpret_cast<tile::Entry*>((*module++)->Symbol(tile::kEntryName)),
          .parameters = kernel.Parameters(),
          .scratch = Scratch::Of(kernel, target.workers)};
      compiled.passes.emplace_back(kernel, false);
      if (kernel.launcher.partials() > 0) compiled.passes.emplace_back(kernel, true);
      kernels_.push_back(std::move(compiled));
      cost_ += kernel.nest.cost;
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
          finished != nullptr ? OutputOf(compiled.kernel) : std::nullopt;
      std::vector<Region> tiles;
      pass.Run(program_.workers(), deadline, output ? &tiles : nullptr);
      if (pass.fault() != 0) return Explain(compiled.kernel, pass.fault());
      if (output) Report(compiled.kernel, *output, tiles, *finished);
      if (!pass.done()) break;

      pass_.reset();
      if (++pass_number_ == compiled.passes.size()) {
        pass_number_ = 0;
        ++kernel_;
        cost_done_ += compiled.kernel.nest.cost;
      }
      if (Pass::Clock::now() >= deadline) break;
    }

    return absl::OkStatus();
  }

  [[nodiscard]] bool done() const override { return kernel_ == program_.kernels().size(); }

  [[nodiscard]] double progress() const override {
    if (done()) return 1;
    const double part = pass_ ? pass_->progress() : static_cast<double>(pass_number_);
    return (cost_done_ + (part * program_.kernels()[kernel_].kernel.nest.cost)) / program_.cost();
  }

 private:
  Pass& StartPass(const CompiledKernel& compiled) {
    const Kernel& kernel = compiled.kernel;
    arguments_.clear();
    for (const int id : kernel.slots) {
      const PlannedTensor& tensor = plan_.tensors[id];
      arguments_.push_back(tensor.workspace_offset
                               ? bindings_.workspace + *tensor.workspace_offset
                               : bindings_.tensors[id] + FirstByteOf(tensor.type));
    }
    for (const NodeId id : compiled.parameters) {
      const Node& node = kernel.graph[id];
      arguments_.push_back(node.op == Op::kSize
                               ? node.bits
                               : ArgumentOf(std::get<Scalar>(bindings_.inputs[node.index].value)));
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto* scratch = reinterpret_cast<std::byte*>(bindings_.workspace + kernel.scratch_offset);
    return pass_.emplace(compiled, compiled.passes[pass_number_], arguments_.data(), scratch);
  }

  // The output that the kernel's tiles are boxes of.
  [[nodiscard]] std::optional<int> OutputOf(const Kernel& kernel) const {
    const std::optional number = static_cast<int>(&kernel - plan_.kernels.data());
    const auto output = std::ranges::find(plan_.outputs, number, &Output::streamed_by);
    if (output == plan_.outputs.end()) return std::nullopt;
    return static_cast<int>(output - plan_.outputs.begin());
  }

  static void Report(const Kernel& kernel, int output, const std::vector<Region>& tiles,
                     std::vector<FinishedTile>& finished) {
    for (const Region& box : tiles) {
      FinishedTile& tile = finished.emplace_back(FinishedTile{.output = output});
      for (int axis = 0; axis < kernel.result_rank; ++axis) {
        tile.origin.push_back(box[axis].begin);
        tile.shape.push_back(box[axis].size());
      }
    }
  }

  [[nodiscard]] absl::Status Explain(const Kernel& kernel, int fault) const {
    const bool writes = fault == tile::kWriteFault;
    const PlannedTensor& tensor =
        plan_.tensors[writes ? kernel.tensor : kernel.slots[fault - tile::ReadFault(0)]];
    return absl::OutOfRangeError(absl::StrFormat(
        "%s %s, whose shape is [%s], is out of range%s", writes ? "a write to" : "a read of",
        tensor.name, absl::StrJoin(tensor.type.layout.shape(), ", "),
        writes ? "" : "; to read past its edges, use pad"));
  }

  const CpuProgram& program_;
  const Plan& plan_;
  Bindings bindings_;
  size_t kernel_ = 0;
  size_t pass_number_ = 0;
  double cost_done_ = 0;
  absl::InlinedVector<tile::Argument, 16> arguments_;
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
