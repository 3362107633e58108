#include "server/device/cuda/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tilepool {
namespace {

// The first that runs what NVRTC 13 makes.
constexpr int kOldestVersion = 13000;

// After these, cuda.h says, the process must be restarted.
constexpr auto kStickyErrors = std::to_array<CUresult>(
    {CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, CUDA_ERROR_CONTAINED,
     CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_ASSERT,
     CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
     CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC, CUDA_ERROR_LAUNCH_FAILED,
     CUDA_ERROR_TENSOR_MEMORY_LEAK, CUDA_ERROR_MPS_CLIENT_TERMINATED, CUDA_ERROR_EXTERNAL_DEVICE});

// `function` is cuGetErrorName or cuGetErrorString.
std::string TextOf(void* library, const char* function, CUresult result) {
  auto* get = reinterpret_cast<decltype(&cuGetErrorName)>(dlsym(library, function));
  const char* text = nullptr;
  if (get != nullptr && get(result, &text) == CUDA_SUCCESS && text != nullptr) return text;
  return absl::StrCat("error ", static_cast<int>(result));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Driver>> Driver::Open(Listener listener) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one error for each thread.
    return absl::FailedPreconditionError(absl::StrCat("there is no CUDA driver: ", dlerror()));
  }
  std::shared_ptr<Driver> driver(new Driver(library, std::move(listener)));
  // An old driver also lacks functions, but its version makes the better message.
  RETURN_IF_ERROR(driver->CheckVersion());
  RETURN_IF_ERROR(driver->BindAll());
  RETURN_IF_ERROR(driver->cuInit(0));
  return driver;
}

template <typename Signature>
absl::Status Driver::Bind(Function<Signature>& function, const char* name) {
  function.driver_ = this;
  function.name_ = name;
  function.pointer_ = reinterpret_cast<Signature*>(dlsym(library_, name));
  if (function.pointer_ != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the CUDA driver has no ", name));
}

absl::Status Driver::BindAll() {
  absl::Status status;
#define TILEPOOL_QUOTE(name) #name
#define TILEPOOL_BIND(name) status.Update(Bind(name, TILEPOOL_QUOTE(name)));
  TILEPOOL_CUDA_FUNCTIONS(TILEPOOL_BIND)
  return status;
}

absl::Status Driver::CheckVersion() {
  RETURN_IF_ERROR(Bind(cuDriverGetVersion, "cuDriverGetVersion"));
  int version = 0;
  RETURN_IF_ERROR(cuDriverGetVersion(&version));
  if (version >= kOldestVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the driver supports CUDA %d.%d, and tilepool needs 13.0, which came with driver 580",
      version / 1000, version % 1000 / 10));
}

absl::Status Driver::Explain(const char* function, CUresult result) const {
  if (result == CUDA_ERROR_NOT_READY) return absl::UnavailableError("");
  const std::string message =
      absl::StrFormat("%s failed with %s: %s", function, TextOf(library_, "cuGetErrorName", result),
                      TextOf(library_, "cuGetErrorString", result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return absl::ResourceExhaustedError(message);
  if (std::ranges::count(kStickyErrors, result) > 0) Fault(message);
  return absl::InternalError(message);
}

void Driver::Fault(std::string_view reason) const {
  listener_.on_fault(reason);
  std::abort();
}

void Driver::Log(const absl::Status& status) const {
  if (!status.ok()) listener_.log(status.message());
}

}  // namespace tilepool
