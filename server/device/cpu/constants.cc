#include "server/device/cpu/constants.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "kernels/jit/digest.h"

namespace tilepool {
namespace {

const CpuSteps::Preparable* PreparableOf(const ExecutableKernel& kernel) {
  const std::optional<CpuSteps::Stages>& stages = std::get<CpuSteps>(kernel.on_target).stages;
  return stages && stages->preparable ? &*stages->preparable : nullptr;
}

// All of a kernel that decides what its pieces hold.
std::string DescribeLayout(const ExecutableKernel& kernel, std::string_view source) {
  const CpuSteps::Preparable* preparable = PreparableOf(kernel);
  if (preparable == nullptr) return "";
  std::string layout = absl::StrCat(DigestOf({source}), " ", preparable->piece_bytes);
  for (const Loop& cut : preparable->cuts)
    absl::StrAppend(&layout, " ", kernel.tiling.axes[cut.axis].size, "/", cut.edge);
  return layout;
}

std::optional<Constant> ConstantOf(const ExecutableKernel& kernel, const Invocation& invocation,
                                   std::string key) {
  const CpuSteps::Preparable* preparable = PreparableOf(kernel);
  if (preparable == nullptr) return std::nullopt;
  // A temporary, a scalar or a block's start may differ from one run to the next.
  auto steady = ArgumentSource::Base::kTensor;
  for (const int number : preparable->arguments) {
    const ArgumentSource& argument = invocation.arguments[number];
    if (argument.base != std::exchange(steady, ArgumentSource::Base::kNothing)) return std::nullopt;
    absl::StrAppend(&key, " ", argument.offset);
  }
  return Constant{.tensor = invocation.arguments[preparable->arguments[0]].index,
                  .key = std::move(key),
                  .pieces = preparable->pieces,
                  .piece_bytes = preparable->piece_bytes};
}

}  // namespace

Constants Constants::Of(const Executable& executable) {
  std::vector<std::string> layouts;
  layouts.reserve(executable.kernels.size());
  auto source = executable.sources.begin();
  for (const ExecutableKernel& kernel : executable.kernels)
    layouts.push_back(kernel.is_empty() ? "" : DescribeLayout(kernel, *source++));

  Constants constants;
  absl::flat_hash_map<std::pair<int, std::string>, int> places;
  for (const Invocation& invocation : executable.invocations) {
    std::optional<int>& place = constants.by_invocation.emplace_back();
    std::optional<Constant> constant =
        ConstantOf(executable.KernelOf(invocation), invocation, layouts[invocation.kernel]);
    if (!constant) continue;
    const auto [found, is_new] =
        places.try_emplace({constant->tensor, constant->key}, constants.list.size());
    if (is_new) constants.list.push_back(*std::move(constant));
    place = found->second;
  }
  return constants;
}

}  // namespace tilepool
