#include "server/device/cuda/kernel_queue.h"

#include <algorithm>
#include <ranges>

#include "core/status.h"
#include "kernels/tile/cuda/room.h"

namespace tilepool {
namespace {

constexpr size_t kFaultBytes = KernelQueue::kMostCalls * sizeof(int);
constexpr size_t kScalarBytes =
    KernelQueue::kMostCalls * tile::kMostTabledScalars * sizeof(tile::Argument);

}  // namespace

absl::StatusOr<std::unique_ptr<KernelQueue>> KernelQueue::Make(
    std::shared_ptr<const Context> context, CudaAllocator& allocator,
    std::optional<Spinner> spinner, std::chrono::milliseconds patience) {
  std::unique_ptr<KernelQueue> queue(
      new KernelQueue(std::move(context), allocator, std::move(spinner), patience));
  const Context& own = queue->context();
  RETURN_IF_ERROR(own.Enter());
  ASSIGN_OR_RETURN(queue->stream_, own.MakeStream());
  ASSIGN_OR_RETURN(queue->transferred_, own.MakeEvent(CU_EVENT_DISABLE_TIMING));
  ASSIGN_OR_RETURN(queue->started_, own.MakeEvent(CU_EVENT_DEFAULT));
  ASSIGN_OR_RETURN(queue->ended_, own.MakeEvent(CU_EVENT_DEFAULT));
  ASSIGN_OR_RETURN(queue->faults_on_host_, own.AllocatePinned(kFaultBytes));
  // Not mapped from the host, where every thread of a faulting kernel would write over the bus.
  ASSIGN_OR_RETURN(queue->faults_, allocator.Allocate(kFaultBytes));
  ASSIGN_OR_RETURN(queue->scalars_on_host_, own.AllocatePinned(kScalarBytes));
  ASSIGN_OR_RETURN(queue->scalars_, allocator.Allocate(kScalarBytes));
  ASSIGN_OR_RETURN(queue->tickets_, allocator.Allocate(sizeof(uint32_t)));
  RETURN_IF_ERROR(own.driver().cuMemsetD8Async(queue->tickets_->address(), 0, sizeof(uint32_t),
                                               allocator.stream()));
  own.Await(allocator.stream());
  return queue;
}

absl::StatusOr<KernelQueue::Outcome> KernelQueue::Run(absl::Span<KernelCall> calls,
                                                      bool after_transfers) {
  RETURN_IF_ERROR(context_->Enter());
  const absl::Status status = Queue(calls, after_transfers);
  faults_are_clear_ = false;
  context_->AwaitKernels(stream_.get(), patience_);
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
    RETURN_IF_ERROR(driver.cuEventRecord(transferred_.get(), allocator_.stream()));
    RETURN_IF_ERROR(driver.cuStreamWaitEvent(stream, transferred_.get(), CU_EVENT_WAIT_DEFAULT));
  }
  if (!faults_are_clear_) {
    RETURN_IF_ERROR(driver.cuMemsetD8Async(faults_->address(), 0, kFaultBytes, stream));
  }
  GiveAddresses(calls);
  CUgraphExec graph = nullptr;
  if (calls.size() >= Graphs::kLeastCalls) {
    allocator_.KeepNextFreed();
    RETURN_IF_ERROR(TableScalars(calls));
    ASSIGN_OR_RETURN(graph, graphs_.For(calls));
  }
  if (spinner_) RETURN_IF_ERROR(spinner_->Queue(driver, stream));
  RETURN_IF_ERROR(driver.cuEventRecord(started_.get(), stream));
  RETURN_IF_ERROR(graph != nullptr ? driver.cuGraphLaunch(graph, stream) : LaunchEach(calls));
  RETURN_IF_ERROR(driver.cuEventRecord(ended_.get(), stream));
  return driver.cuMemcpyDtoHAsync(faults_on_host_.get(), faults_->address(),
                                  calls.size() * sizeof(int), stream);
}

void KernelQueue::GiveAddresses(absl::Span<KernelCall> calls) const {
  uint64_t earlier_fault = 0;
  for (size_t i = 0; KernelCall& call : calls) {
    call.slice.tickets = tickets_->address();
    call.slice.fault = faults_->address() + (i++ * sizeof(int));
    call.slice.earlier_fault = earlier_fault;
    if (call.may_fault) earlier_fault = call.slice.fault;
  }
}

absl::Status KernelQueue::TableScalars(absl::Span<KernelCall> calls) {
  auto* table = static_cast<tile::Argument*>(scalars_on_host_.get());
  size_t count = 0;
  for (KernelCall& call : calls) {
    if (!call.launch->scalars.empty())
      call.slice.scalars = scalars_->address() + (count * sizeof(tile::Argument));
    for (const int place : call.launch->scalars | std::views::take(tile::kMostTabledScalars))
      table[count++] = std::exchange(call.arguments[place], 0);
  }
  if (count == 0) return absl::OkStatus();
  return context_->driver().cuMemcpyHtoDAsync(scalars_->address(), table,
                                              count * sizeof(tile::Argument), stream_.get());
}

absl::Status KernelQueue::LaunchEach(absl::Span<KernelCall> calls) const {
  const Driver& driver = context_->driver();
  CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  KernelParameters parameters;
  for (KernelCall& call : calls) {
    CUlaunchConfig config = ConfigOf(call.grid, call.threads, call.shared_bytes, stream_.get());
    config.attrs = &early;
    config.numAttrs = &call != calls.data() && call.may_start_early ? 1 : 0;
    RETURN_IF_ERROR(parameters.Take(driver, call));
    RETURN_IF_ERROR(
        driver.cuLaunchKernelEx(&config, call.function, parameters.pointers(), nullptr));
  }
  return absl::OkStatus();
}

}  // namespace tilepool
