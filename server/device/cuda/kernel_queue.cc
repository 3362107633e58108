#include "server/device/cuda/kernel_queue.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr size_t kFaultBytes = KernelQueue::kMostCalls * sizeof(int);

}  // namespace

absl::StatusOr<std::unique_ptr<KernelQueue>> KernelQueue::Make(
    std::shared_ptr<const Context> context, CudaAllocator& allocator,
    std::optional<Spinner> spinner) {
  std::unique_ptr<KernelQueue> queue(
      new KernelQueue(std::move(context), allocator.stream(), std::move(spinner)));
  const Context& own = queue->context();
  RETURN_IF_ERROR(own.Enter());
  ASSIGN_OR_RETURN(queue->stream_, own.MakeStream());
  ASSIGN_OR_RETURN(queue->transferred_, own.MakeEvent(CU_EVENT_DISABLE_TIMING));
  ASSIGN_OR_RETURN(queue->started_, own.MakeEvent(CU_EVENT_DEFAULT));
  ASSIGN_OR_RETURN(queue->ended_, own.MakeEvent(CU_EVENT_DEFAULT));
  ASSIGN_OR_RETURN(queue->faults_on_host_, own.AllocatePinned(kFaultBytes));
  // Not mapped from the host, where every thread of a faulting kernel would write over the bus.
  ASSIGN_OR_RETURN(queue->faults_, allocator.Allocate(kFaultBytes));
  RETURN_IF_ERROR(own.Await(allocator.stream()));
  return queue;
}

absl::StatusOr<KernelQueue::Outcome> KernelQueue::Run(absl::Span<KernelCall> calls,
                                                      bool after_transfers) {
  RETURN_IF_ERROR(context_->Enter());
  absl::Status status = Queue(calls, after_transfers);
  faults_are_clear_ = false;
  status.Update(context_->Await(stream_.get()));
  RETURN_IF_ERROR(status);

  const absl::Span<const int> faults(static_cast<const int*>(faults_on_host_.get()), calls.size());
  faults_are_clear_ = std::ranges::all_of(faults, [](int fault) { return fault == 0; });
  float milliseconds = 0;
  RETURN_IF_ERROR(
      context_->driver().cuEventElapsedTime(&milliseconds, started_.get(), ended_.get()));
  return Outcome{.seconds = milliseconds * 1e-3, .faults = faults};
}

absl::Status KernelQueue::Queue(absl::Span<KernelCall> calls, bool after_transfers) {
  const Driver& driver = context_->driver();
  CUstream stream = stream_.get();
  if (after_transfers) {
    RETURN_IF_ERROR(driver.cuEventRecord(transferred_.get(), transfers_));
    RETURN_IF_ERROR(driver.cuStreamWaitEvent(stream, transferred_.get(), CU_EVENT_WAIT_DEFAULT));
  }
  if (!faults_are_clear_) {
    RETURN_IF_ERROR(driver.cuMemsetD8Async(faults_->address(), 0, kFaultBytes, stream));
  }
  if (spinner_) RETURN_IF_ERROR(spinner_->Queue(driver, stream));
  RETURN_IF_ERROR(driver.cuEventRecord(started_.get(), stream));
  for (size_t i = 0; i < calls.size(); ++i) {
    KernelCall& call = calls[i];
    call.slice.fault = faults_->address() + (i * sizeof(int));
    call.slice.earlier_fault = i == 0 ? 0 : calls[i - 1].slice.fault;
    absl::InlinedVector<void*, 8> parameters = {&call.slice, call.arguments.data()};
    for (CUtensorMap& map : call.maps) parameters.push_back(&map);
    RETURN_IF_ERROR(driver.cuLaunchKernel(call.function, call.grid, 1, 1, call.threads, 1, 1,
                                          call.shared_bytes, stream, parameters.data(), nullptr));
  }
  RETURN_IF_ERROR(driver.cuEventRecord(ended_.get(), stream));
  return driver.cuMemcpyDtoHAsync(faults_on_host_.get(), faults_->address(),
                                  calls.size() * sizeof(int), stream);
}

}  // namespace tilepool
