#include "tests/gpusim/driver/context.h"

#include <condition_variable>
#include <new>
#include <utility>

namespace gpusim {
namespace {

// Never destroyed, since other threads may call the driver while the process exits.
struct Driver {
  std::mutex mutex;
  std::condition_variable_any task_finished;
  std::deque<Context> contexts;
};

Driver& GetDriver() {
  static auto* const driver = new Driver;
  return *driver;
}

CUresult Attempt(const char* name, const std::function<void()>& body) {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (Finding& finding) {
    if (finding.message.empty()) return finding.result;
    if (name) finding.message = name + (": " + finding.message);
    Print(finding);
    return finding.result;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

void RunNext(Stream& stream) {
  Driver& driver = GetDriver();
  const Stream::Task task = std::move(stream.tasks.front());
  stream.running = true;
  Reach(task.after);
  if (task.work && (task.early || stream.context.sticky_error == CUDA_SUCCESS)) {
    driver.mutex.unlock();
    const CUresult result = Attempt(nullptr, task.work);
    driver.mutex.lock();
    if (stream.context.sticky_error == CUDA_SUCCESS) stream.context.sticky_error = result;
  }
  stream.tasks.pop_front();
  ++stream.finished;
  stream.running = false;
  driver.task_finished.notify_all();
}

void RunEarlyTasks(Stream& stream) {
  while (!stream.running && !stream.tasks.empty()) {
    const Stream::Task& task = stream.tasks.front();
    if ((task.work && !task.early) || task.never_ends || !task.after.reached()) return;
    RunNext(stream);
  }
}

}  // namespace

void Stream::Enqueue(Task task) {
  constexpr size_t kMostQueued = 4096;  // A real queue, too, makes the host wait when it is full.
  const bool null = this == context.streams[0].get();
  for (const std::shared_ptr<Stream>& other : context.streams) {
    const bool takes_turns = null ? other->blocking : blocking && other == context.streams[0];
    if (takes_turns && other.get() != this && !other->tasks.empty())
      tasks.push_back({.after = other->End()});
  }
  tasks.push_back(std::move(task));
  const Point end = End();
  RunEarlyTasks(*this);
  if (tasks.size() > kMostQueued) Reach(end);
}

void Reach(const Stream::Point& point) {
  while (!point.reached()) {
    if (point.stream->running || point.stream->has_hung()) {
      GetDriver().task_finished.wait(GetDriver().mutex);
    } else {
      RunNext(*point.stream);
      RunEarlyTasks(*point.stream);
    }
  }
}

Context::Context(int ordinal, const Model& model)
    : ordinal(ordinal), model(model), streams{std::make_shared<Stream>(*this, true)} {}

void Context::Synchronize() {
  std::vector<Stream::Point> ends;
  ends.reserve(streams.size());
  for (const std::shared_ptr<Stream>& stream : streams) ends.push_back(stream->End());
  for (size_t i = 0; i < ends.size(); ++i)
    Reach(ends[GetSettings().seed % 2 ? i : ends.size() - 1 - i]);
}

void Context::CheckHealth() const {
  if (sticky_error != CUDA_SUCCESS) Decline(sticky_error);
}

void Initialize() {
  std::deque<Context>& contexts = GetDriver().contexts;
  if (!contexts.empty()) return;
  for (const Model& model : GetSettings().devices) contexts.emplace_back(contexts.size(), model);
  if (contexts.empty()) Decline(CUDA_ERROR_NO_DEVICE);
}

std::deque<Context>& Contexts() {
  if (GetDriver().contexts.empty()) Fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
  return GetDriver().contexts;
}

Context& ContextOf(CUdevice device) {
  if (device < 0 || device >= std::ssize(Contexts())) Decline(CUDA_ERROR_INVALID_DEVICE);
  return Contexts()[device];
}

Context*& ThisThreadsContext() {
  thread_local Context* context = nullptr;
  return context;
}

Context& Current() {
  Contexts();
  Context* context = ThisThreadsContext();
  if (!context) Fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  if (context->references == 0) Fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was released");
  context->CheckHealth();
  return *context;
}

Stream& StreamOf(CUstream handle) {
  Context& context = Current();
  if (!handle || handle == CU_STREAM_LEGACY) return *context.streams[0];
  Stream& stream = *Handles<CUstream, Stream>::Get(handle);
  if (&stream.context != &context)
    Fail(CUDA_ERROR_INVALID_HANDLE, "the stream is another context's");
  return stream;
}

void Decline(CUresult result) { throw Finding{.result = result}; }

void Require(bool condition, const char* rule) {
  if (!condition) Fail(CUDA_ERROR_INVALID_VALUE, "%s", rule);
}

CUresult Call(const char* name, const std::function<void()>& body) {
  const std::scoped_lock lock(GetDriver().mutex);
  return Attempt(name, [&] {
    if (const std::string& path = GetSettings().calls_file; !path.empty()) AppendLine(path, name);
    body();
  });
}

}  // namespace gpusim
