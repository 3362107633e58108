#include "server/device/cuda/context.h"

#include <algorithm>
#include <thread>

#include "core/status.h"

namespace tilepool {
namespace {

constexpr std::chrono::milliseconds kTimeToPollKeenly(20);
constexpr std::chrono::microseconds kPollPause(100);
constexpr std::chrono::microseconds kLongestQuery(100);
constexpr std::chrono::milliseconds kLongestPause(50);

}  // namespace

absl::StatusOr<std::shared_ptr<const Context>> Context::Open(std::shared_ptr<const Driver> driver,
                                                             CUdevice device) {
  CUcontext context = nullptr;
  RETURN_IF_ERROR(driver->cuDevicePrimaryCtxRetain(&context, device));
  return std::shared_ptr<Context>(new Context(std::move(driver), device, context));
}

Context::~Context() { driver_->Log(driver_->cuDevicePrimaryCtxRelease(device_)); }

absl::StatusOr<Owned<CUstream>> Context::MakeStream() const {
  CUstream stream = nullptr;
  RETURN_IF_ERROR(driver_->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return Own(stream, driver_->cuStreamDestroy);
}

absl::StatusOr<Owned<CUevent>> Context::MakeEvent(CUevent_flags flags) const {
  CUevent event = nullptr;
  RETURN_IF_ERROR(driver_->cuEventCreate(&event, flags));
  return Own(event, driver_->cuEventDestroy);
}

absl::StatusOr<Owned<void*>> Context::AllocatePinned(size_t bytes) const {
  void* address = nullptr;
  RETURN_IF_ERROR(driver_->cuMemHostAlloc(&address, bytes, 0));
  return Own(address, driver_->cuMemFreeHost);
}

void Context::Await(CUstream stream) const {
  const absl::Status status = driver_->cuStreamSynchronize(stream);
  if (!status.ok()) driver_->Fault(status.message());
}

void Context::Await(CUevent event) const {
  const absl::Status status = driver_->cuEventSynchronize(event);
  if (!status.ok()) driver_->Fault(status.message());
}

void Context::AwaitKernels(CUstream stream, std::chrono::milliseconds patience) const {
  using Clock = std::chrono::steady_clock;
  Clock::duration waited{};
  // Time in which this process did not run, or the driver did the GPU's work, does not count.
  auto counter = [&, last = Clock::now()](Clock::duration most) mutable {
    const Clock::time_point now = Clock::now();
    waited += std::min(now - std::exchange(last, now), most);
  };
  absl::Status status;
  while (absl::IsUnavailable(status = driver_->cuStreamQuery(stream))) {
    counter(kLongestQuery);
    if (waited > patience) {
      driver_->Fault(
          absl::StrFormat("a kernel hung: a slice had not ended after %d ms", patience.count()));
    }
    if (waited > kTimeToPollKeenly) std::this_thread::sleep_for(kPollPause);
    counter(kLongestPause);
  }
  if (!status.ok()) driver_->Fault(status.message());
}

}  // namespace tilepool
