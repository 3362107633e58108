// The driver's calls about streams and events.

#include <chrono>
#include <utility>

#include "tests/gpusim/driver/context.h"

namespace gpusim {
namespace {

using Clock = std::chrono::steady_clock;

struct Event {
  Context* context;
  bool timed;
  Stream::Point point;
  std::shared_ptr<Clock::time_point> time;
};

using Events = Handles<CUevent, Event>;
using Streams = Handles<CUstream, Stream>;

void Await(
    Stream::Point point) {  // NOLINT(performance-unnecessary-value-param): the mutex is let go.
  Reach(point);
  if (point.stream) point.stream->context.CheckHealth();
}

// Polling has to end, so each poll that says "not yet" lets one task run.
CUresult Poll(const char* name, const std::function<Stream::Point()>& find) {
  bool reached = false;
  const CUresult result = Call(name, [&] {
    const Stream::Point point = find();
    reached = point.reached();
    if (reached || !point.stream->has_hung())
      Await(reached ? point : Stream::Point{point.stream, point.stream->finished + 1});
  });
  return result == CUDA_SUCCESS && !reached ? CUDA_ERROR_NOT_READY : result;
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return Call(__func__, [&] {
    Context& context = Current();
    Require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
    context.streams.push_back(std::make_shared<Stream>(context, flags != CU_STREAM_NON_BLOCKING));
    *handle = Streams::Add(context.streams.back());
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return Call(__func__, [&] {
    const Stream::Point end = Streams::Get(handle)->End();
    Streams::Remove(handle);
    Reach(end);
    std::erase(end.stream->context.streams, end.stream);
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return Call(__func__, [&] {
    Stream& stream = StreamOf(handle);
    stream.Enqueue({});
    Await(stream.End());
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return Poll(__func__, [&] { return StreamOf(handle).End(); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags == 0, "the flags must be 0");
    StreamOf(stream).Enqueue({.after = Events::Get(event)->point});
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return Call(__func__, [&] {
    Require(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), "unknown flags");
    *handle = Events::Add(std::make_shared<Event>(
        Event{.context = &Current(), .timed = !(flags & CU_EVENT_DISABLE_TIMING)}));
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return Call(__func__, [&] { Events::Remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return Call(__func__, [&] {
    Stream& stream = StreamOf(stream_handle);
    const std::shared_ptr<Event> event = Events::Get(handle);
    if (event->context != &stream.context)
      Fail(CUDA_ERROR_INVALID_HANDLE, "the event is another context's");
    event->time = std::make_shared<Clock::time_point>();
    stream.Enqueue({.work = [time = event->time] { *time = Clock::now(); }});
    event->point = stream.End();
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return Call(__func__, [&] { Await(Events::Get(handle)->point); });
}

CUresult cuEventQuery(CUevent handle) {
  return Poll(__func__, [&] { return Events::Get(handle)->point; });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  return Call(__func__, [&] {
    const Event& start = *Events::Get(start_handle);
    const Event& end = *Events::Get(end_handle);
    start.context->CheckHealth();
    if (!start.timed || !end.timed || !start.time || !end.time) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "an event is untimed, or was never recorded");
    }
    if (!start.point.reached() || !end.point.reached()) Decline(CUDA_ERROR_NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
  });
}

}  // extern "C"

}  // namespace gpusim
