// The driver's calls about itself, its devices and their contexts.

#include <algorithm>
#include <array>
#include <cstdio>

#include "tests/gpusim/driver/context.h"

namespace gpusim {
namespace {

struct ErrorText {
  CUresult result;
  const char* name;
  const char* meaning;
};

#define GPUSIM_ERROR(result, meaning) \
  ErrorText { result, #result, meaning }
constexpr std::array kErrors = {
    GPUSIM_ERROR(CUDA_SUCCESS, "no error"),
    GPUSIM_ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    GPUSIM_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    GPUSIM_ERROR(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    GPUSIM_ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA device was found"),
    GPUSIM_ERROR(CUDA_ERROR_INVALID_DEVICE, "there is no such device"),
    GPUSIM_ERROR(CUDA_ERROR_INVALID_IMAGE, "the module's image is invalid"),
    GPUSIM_ERROR(CUDA_ERROR_INVALID_CONTEXT, "the context is invalid"),
    GPUSIM_ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "the module has no code for this device"),
    GPUSIM_ERROR(CUDA_ERROR_INVALID_PTX, "the PTX could not be compiled"),
    GPUSIM_ERROR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    GPUSIM_ERROR(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    GPUSIM_ERROR(CUDA_ERROR_INVALID_HANDLE, "the handle is invalid"),
    GPUSIM_ERROR(CUDA_ERROR_NOT_FOUND, "the name was not found"),
    GPUSIM_ERROR(CUDA_ERROR_NOT_READY, "the work is not finished"),
    GPUSIM_ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel accessed an illegal address"),
    GPUSIM_ERROR(CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel never finished"),
    GPUSIM_ERROR(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    GPUSIM_ERROR(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an illegal instruction"),
    GPUSIM_ERROR(CUDA_ERROR_MISALIGNED_ADDRESS, "a kernel accessed a misaligned address"),
    GPUSIM_ERROR(CUDA_ERROR_LAUNCH_FAILED, "a kernel failed"),
    GPUSIM_ERROR(CUDA_ERROR_NOT_SUPPORTED, "the operation is not supported"),
};
#undef GPUSIM_ERROR

CUresult Describe(CUresult result, const char* ErrorText::* part, const char** text) {
  const auto* found = std::ranges::find(kErrors, result, &ErrorText::result);
  *text = found == kErrors.end() ? nullptr : found->*part;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int Attribute(const Model& model, CUdevice_attribute attribute) {
  const auto values = std::to_array<std::pair<CUdevice_attribute, int>>({
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, model.architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, model.architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, model.multiprocessors},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, model.clock_khz},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, model.memory_clock_khz},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, model.bus_bits},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, model.l2_bytes},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 0x7fffffff},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, model.threads_per_multiprocessor},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, model.blocks_per_multiprocessor},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, model.most_shared_bytes()},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
       model.shared_bytes_per_multiprocessor},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, model.reserved_shared_bytes},
      {CU_DEVICE_ATTRIBUTE_MAX_PITCH, 0x7fffffff},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
      {CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 0},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT},
  });
  for (const auto& [key, value] : values) {
    if (key == attribute) return value;
  }
  Fail(CUDA_ERROR_INVALID_VALUE, "attribute %d is not simulated", attribute);
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult error, const char** text) {
  return Describe(error, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return Describe(error, &ErrorText::meaning, text);
}

CUresult cuInit(unsigned flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "the flags must be 0");
    Initialize();
  });
}

// NVRTC asks for the driver's compilation cache, and crashes if it cannot even ask.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDriverGetVersion(int* version) {
  return Call(__func__, [&] { *version = GetSettings().driver_version; });
}

CUresult cuDeviceGetCount(int* count) {
  return Call(__func__, [&] { *count = Contexts().size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Call(__func__, [&] { *device = ContextOf(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return Call(__func__, [&] { std::snprintf(name, length, "%s", ContextOf(device).model.name); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return Call(__func__, [&] { *value = Attribute(ContextOf(device).model, attribute); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return Call(__func__, [&] { *bytes = ContextOf(device).model.memory_bytes; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return Call(__func__, [&] {
    ++ContextOf(device).references;
    *handle = reinterpret_cast<CUcontext>(&ContextOf(device));
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return Call(__func__, [&] {
    Context& context = ContextOf(device);
    if (context.references == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    --context.references;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return Call(__func__, [&] {
    auto* context = reinterpret_cast<Context*>(handle);
    const auto is_it = [&](const Context& other) { return &other == context; };
    if (std::ranges::none_of(Contexts(), is_it) && context)
      Fail(CUDA_ERROR_INVALID_CONTEXT, "no such context");
    ThisThreadsContext() = context;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return Call(__func__, [&] {
    Contexts();
    *handle = reinterpret_cast<CUcontext>(ThisThreadsContext());
  });
}

CUresult cuCtxSynchronize() {
  return Call(__func__, [&] {
    Current().Synchronize();
    Current().CheckHealth();
  });
}

}  // extern "C"

}  // namespace gpusim
