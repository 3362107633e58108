#include "server/device/cuda/cuda_module.h"

#include "core/status.h"

namespace tilepool {

absl::StatusOr<std::shared_ptr<const CudaModule>> CudaModule::Load(std::string_view image) {
  return std::shared_ptr<const CudaModule>(new CudaModule(image));
}

absl::StatusOr<CUfunction> CudaModule::Entry(const Context& context, const char* name,
                                             int shared_bytes) const {
  const Driver& driver = context.driver();
  RETURN_IF_ERROR(context.Enter());
  const std::scoped_lock lock(mutex_);
  if (!modules_.contains(&context)) {
    CUmodule module = nullptr;
    RETURN_IF_ERROR(driver.cuModuleLoadData(&module, image_.c_str()));
    modules_.emplace(&context, context.Own(module, driver.cuModuleUnload));
  }
  CUfunction function = nullptr;
  RETURN_IF_ERROR(driver.cuModuleGetFunction(&function, modules_.at(&context).get(), name));
  if (int& allowed = shared_bytes_[function]; shared_bytes > allowed) {
    RETURN_IF_ERROR(driver.cuFuncSetAttribute(
        function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes));
    allowed = shared_bytes;
  }
  return function;
}

}  // namespace tilepool
