#include "server/device/cuda/cuda_module.h"

#include "absl/strings/str_format.h"
#include "core/status.h"

namespace tilepool {
namespace {

// The assembler chooses the count, and under PTX it is the driver's assembler. setmaxnreg blocks
// until its cube has the registers to spare, so with too few the GPU would hang.
absl::Status CheckRegisters(const Driver& driver, CUfunction function, int needed) {
  int registers = 0;
  RETURN_IF_ERROR(driver.cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
  if (registers == needed) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat(
      "a kernel was assembled with %d registers for each thread, and its setmaxnreg needs %d: it "
      "was not launched, because it could hang the GPU",
      registers, needed));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const CudaModule>> CudaModule::Load(const Context& context,
                                                                   const std::string& image) {
  const Driver& driver = context.driver();
  RETURN_IF_ERROR(context.Enter());
  CUmodule module = nullptr;
  RETURN_IF_ERROR(driver.cuModuleLoadData(&module, image.c_str()));
  return std::shared_ptr<const CudaModule>(
      new CudaModule(context.Own(module, driver.cuModuleUnload)));
}

absl::StatusOr<CUfunction> CudaModule::Entry(const Context& context, const char* name,
                                             Needs needs) const {
  const Driver& driver = context.driver();
  RETURN_IF_ERROR(context.Enter());
  const std::scoped_lock lock(mutex_);
  CUfunction function = nullptr;
  RETURN_IF_ERROR(driver.cuModuleGetFunction(&function, module_.get(), name));
  if (needs.registers > 0) RETURN_IF_ERROR(CheckRegisters(driver, function, needs.registers));
  if (int& allowed = shared_bytes_[function]; needs.shared_bytes > allowed) {
    RETURN_IF_ERROR(driver.cuFuncSetAttribute(
        function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, needs.shared_bytes));
    allowed = needs.shared_bytes;
  }
  return function;
}

}  // namespace tilepool
