#include "server/rpc/encode.h"

#include <string>
#include <utility>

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

void EncodeKernel(const Plan& plan, const ScheduledKernel& kernel, v1::Kernel& message) {
  const Partitioning& partitioning = kernel.launcher().partitioning();
  message.set_result(plan.tensors[kernel.kernel().tensor].name);
  message.set_family(NameOf(kernel.kernel().family));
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

void EncodeTensor(const Tensor& tensor, std::string_view handle, v1::Tensor& message) {
  const Layout& layout = tensor.type.layout;
  message.set_handle(handle);
  message.set_dtype(kDtypes.Encode(tensor.type.dtype));
  message.mutable_shape()->Assign(layout.shape().begin(), layout.shape().end());
  message.set_device(tensor.storage->allotment.name());
  message.set_tiled(!layout.tiles().empty());
  if (!message.tiled() && !layout.IsDense()) {
    message.mutable_strides()->Assign(layout.strides().begin(), layout.strides().end());
  }
}

void EncodePlan(const Plan& plan, const Device& device, v1::Plan& message) {
  message.set_device(device.target().name);
  message.set_workspace_bytes(plan.workspace_bytes);
  for (const ScheduledKernel& kernel : plan.kernels)
    EncodeKernel(plan, kernel, *message.add_kernels());
  for (const Output& output : plan.outputs) {
    v1::Result& result = *message.add_results();
    const TensorType& type = plan.tensors[output.tensor].type;
    result.set_name(output.name);
    EncodeType(type.dtype, type.layout.shape(), *result.mutable_array());
  }

  int64_t room = kMostMessageBytes - kFramingBytes - static_cast<int64_t>(message.ByteSizeLong());
  for (int i = 0; i < message.kernels_size(); ++i) {
    std::string source = device.SourceOf(plan, plan.kernels[i]);
    room -= kFramingBytes + std::ssize(source);
    if (room < 0) break;
    message.mutable_kernels(i)->set_source(std::move(source));
  }
}

}  // namespace tilepool
