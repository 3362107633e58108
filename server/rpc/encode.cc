#include "server/rpc/encode.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/plan/report.h"
#include "kernels/emit/emit.h"
#include "server/messages/enums.h"
#include "server/messages/partitioning.h"

namespace tilepool {
namespace {

// More than the tags and lengths that a field adds to itself and to the messages around it.
constexpr int64_t kFramingBytes = 16;

void EncodeSpace(const Space& space, v1::Space& message) {
  v1::Axes& dynamic = *message.mutable_dynamic();
  for (int position = 0; position < space.shape().rank(); ++position) {
    const auto& [axis, extent] = space.shape()[position];
    EncodeSize(axis, space.size(position), *message.add_extents());
    if (extent.is_dynamic()) dynamic.add_names(axis.name());
  }
}

int64_t Saturated(double count) { return count < 0x1p63 ? static_cast<int64_t>(count) : kTooMany; }

void EncodeKernel(const Plan& plan, const Dispatch& dispatch, const Target& target,
                  v1::Kernel& message) {
  const ScheduledKernel& kernel = plan.KernelOf(dispatch);
  const Partitioning& partitioning = kernel.launcher().partitioning();
  std::vector<std::string_view> results;
  for (const Store& store : kernel.kernel().stores) {
    const std::string_view name = plan.tensors[dispatch.tensors[store.slot]].name;
    if (std::ranges::count(results, name) == 0) results.push_back(name);
  }
  message.set_result(absl::StrJoin(results, ", "));
  message.set_family(NameOf(kernel.kernel().family));
  const Report report = Report::Of(plan, dispatch, target);
  message.mutable_lines()->Assign(dispatch.origin.lines.begin(), dispatch.origin.lines.end());
  message.set_bytes(Saturated(report.bytes));
  message.set_operations(Saturated(report.operations));
  message.mutable_notes()->Assign(report.notes.begin(), report.notes.end());
  EncodeSpace(partitioning.space(), *message.mutable_space());
  EncodeCuts(partitioning.cuts(), *message.mutable_partitioning());
  message.set_grid(kernel.launcher().grid());
  message.set_leaf(message.partitioning().leaf());
}

}  // namespace

void EncodeType(Dtype dtype, const Sizes& shape, v1::Array& array) {
  array.set_dtype(kDtypes.Encode(dtype));
  array.mutable_shape()->Assign(shape.begin(), shape.end());
}

void EncodeTensor(const Resident& tensor, std::string_view handle, v1::Tensor& message) {
  const Layout& layout = tensor.type().layout;
  message.set_handle(handle);
  message.set_dtype(kDtypes.Encode(tensor.type().dtype));
  message.mutable_shape()->Assign(layout.shape().begin(), layout.shape().end());
  message.set_device(tensor.allotment().name());
  message.set_tiled(!layout.tiles().empty());
  if (!message.tiled() && !layout.IsDense()) {
    message.mutable_strides()->Assign(layout.strides().begin(), layout.strides().end());
  }
}

void EncodePlan(const Plan& plan, const Device& device, v1::Plan& message,
                absl::Span<const double> seconds) {
  message.set_device(device.target().name);
  message.set_workspace_bytes(plan.workspace_bytes);
  for (const Output& output : plan.outputs) {
    v1::Result& result = *message.add_results();
    const TensorType& type = plan.tensors[output.tensor].type;
    result.set_name(output.name);
    EncodeType(type.dtype, type.layout.shape(), *result.mutable_array());
  }

  // Beside the plan, a response has at most a handle.
  int64_t room =
      kMostMessageBytes - (16 * kFramingBytes) - static_cast<int64_t>(message.ByteSizeLong());
  std::vector<int> listed;  // Positions in the plan's kernels.
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    const Dispatch& dispatch = plan.dispatches[i];
    if (!dispatch.computes()) continue;
    v1::Kernel kernel;
    if (room >= 0) EncodeKernel(plan, dispatch, device.target(), kernel);
    if (!seconds.empty()) kernel.set_seconds(seconds[i]);
    room -= kFramingBytes + static_cast<int64_t>(kernel.ByteSizeLong());
    if (room < 0) {
      message.set_omitted_kernels(message.omitted_kernels() + 1);
      continue;
    }
    *message.add_kernels() = std::move(kernel);
    listed.push_back(dispatch.kernel);
  }
  std::vector<std::string> sources(plan.kernels.size());
  for (int i = 0; i < message.kernels_size() && room >= 0; ++i) {
    std::string& source = sources[listed[i]];
    if (source.empty()) source = Emit(plan.kernels[listed[i]], device.target());
    room -= kFramingBytes + std::ssize(source);
    if (room >= 0) message.mutable_kernels(i)->set_source(source);
  }
}

}  // namespace tilepool
