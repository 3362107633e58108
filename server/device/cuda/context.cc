#include "server/device/cuda/context.h"

#include "core/status.h"

namespace tilepool {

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

absl::Status Context::Await(CUstream stream) const {
  const absl::Status status = driver_->cuStreamSynchronize(stream);
  return status.ok() ? status : driver_->Fault(status);
}

absl::Status Context::Await(CUevent event) const {
  const absl::Status status = driver_->cuEventSynchronize(event);
  return status.ok() ? status : driver_->Fault(status);
}

}  // namespace tilepool
