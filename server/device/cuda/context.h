// A GPU's primary context, and the driver's objects in it.

#ifndef SERVER_DEVICE_CUDA_CONTEXT_H_
#define SERVER_DEVICE_CUDA_CONTEXT_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/device/cuda/driver.h"

namespace tilepool {

class Context;

template <typename Handle>
struct Releaser {
  void operator()(Handle handle) const;

  std::shared_ptr<const Context> context;
  const Driver::Function<CUresult(Handle)>* release = nullptr;
};

// One of the driver's objects, which keeps its context alive.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Handle>>;

// Thread-safe. Requests come on any thread and serve any device, so each run of calls to the driver
// begins with Enter.
class Context : public std::enable_shared_from_this<Context> {
 public:
  static absl::StatusOr<std::shared_ptr<const Context>> Open(std::shared_ptr<const Driver> driver,
                                                             CUdevice device);

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] const Driver& driver() const { return *driver_; }
  [[nodiscard]] CUdevice device() const { return device_; }

  // Makes this the calling thread's context. All that follows needs that.
  [[nodiscard]] absl::Status Enter() const { return driver_->cuCtxSetCurrent(context_); }

  [[nodiscard]] absl::StatusOr<Owned<CUstream>> MakeStream() const;
  [[nodiscard]] absl::StatusOr<Owned<CUevent>> MakeEvent(CUevent_flags flags) const;
  [[nodiscard]] absl::StatusOr<Owned<void*>> AllocatePinned(size_t bytes) const;

  // If a wait fails, work may still be running on memory that is about to be reused, so any error
  // here is a fault.
  void Await(CUstream stream) const;
  void Await(CUevent event) const;
  // It is a fault, too, if the stream's work goes on for longer than `patience`.
  void AwaitKernels(CUstream stream, std::chrono::milliseconds patience) const;

  template <typename Handle>
  Owned<Handle> Own(Handle handle, const Driver::Function<CUresult(Handle)>& release) const {
    return {handle, Releaser<Handle>{.context = shared_from_this(), .release = &release}};
  }

 private:
  Context(std::shared_ptr<const Driver> driver, CUdevice device, CUcontext context)
      : driver_(std::move(driver)), device_(device), context_(context) {}

  const std::shared_ptr<const Driver> driver_;
  const CUdevice device_;
  CUcontext context_;
};

template <typename Handle>
void Releaser<Handle>::operator()(Handle handle) const {
  const absl::Status entered = context->Enter();
  context->driver().Log(entered.ok() ? (*release)(handle) : entered);
}

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CONTEXT_H_
