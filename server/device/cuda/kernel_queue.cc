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
  ASSIGN_OR_RETURN(queue->tickets_, allocator.Allocate(sizeof(uint32_t)));
  RETURN_IF_ERROR(own.driver().cuMemsetD8Async(queue->tickets_->address(), 0, sizeof(uint32_t), allocator.stream()));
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
  CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  uint64_t earlier_fault = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    KernelCall& call = calls[i];
    call.slice.fault = faults_->address() + (i * sizeof(int));
    call.slice.earlier_fault = earlier_fault;
    if (call.may_fault) earlier_fault = call.slice.fault;
    call.slice.tickets = tickets_->address();
    absl::InlinedVector<void*, 8> parameters = {&call.slice, call.arguments.data()};
    for (CUtensorMap& map : call.maps) parameters.push_back(&map);
    CUlaunchConfig config = ConfigOf(call.grid, call.threads, call.shared_bytes, stream);
    config.attrs = &early;
    config.numAttrs = i > 0 && call.may_start_early ? 1 : 0;
    static const bool no_pdl = std::getenv("NOPDL"); if (no_pdl) config.numAttrs = 0;  // KNOB
    RETURN_IF_ERROR(driver.cuLaunchKernelEx(&config, call.function, parameters.data(), nullptr));
  }
  RETURN_IF_ERROR(driver.cuEventRecord(ended_.get(), stream));
  return driver.cuMemcpyDtoHAsync(faults_on_host_.get(), faults_->address(),
                                  calls.size() * sizeof(int), stream);
}

}  // namespace tilepool
