// The driver's state, which one mutex guards, and the frame of every call.

#ifndef TESTS_GPUSIM_DRIVER_CONTEXT_H_
#define TESTS_GPUSIM_DRIVER_CONTEXT_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/settings.h"

namespace gpusim {

struct Context;

// Work runs as late as is legal: when the host waits for it, or for something that follows it.
struct Stream : std::enable_shared_from_this<Stream> {
  // All that a stream had been given at some time.
  struct Point {
    std::shared_ptr<Stream> stream;
    uint64_t tasks = 0;

    bool reached() const { return !stream || stream->finished >= tasks; }
  };
  struct Task {
    std::function<void()> work;  // Runs without the mutex.
    Point after;
    bool early = false;  // For a release, where early is the stricter.
    bool never_ends = false;
  };

  Stream(Context& context, bool blocking) : context(context), blocking(blocking) {}

  Point End() { return {shared_from_this(), finished + tasks.size()}; }
  void Enqueue(Task task);
  bool has_hung() const { return !tasks.empty() && tasks.front().never_ends; }

  Context& context;
  const bool blocking;  // Whether it takes turns with the null stream.
  std::deque<Task> tasks;
  uint64_t finished = 0;
  bool running = false;
};

// A device's primary context.
struct Context {
  Context(int ordinal, const Model& model);

  void Synchronize();
  void CheckHealth() const;

  const int ordinal;
  const Model model;
  int references = 0;
  CUresult sticky_error = CUDA_SUCCESS;
  uint64_t used_bytes = 0;
  std::vector<std::shared_ptr<Stream>> streams;  // The null stream first.
};

// Whether cuMemHostRegister has pinned these bytes.
bool IsRegistered(uint64_t address, uint64_t bytes);

// Runs work up to a point. A finding becomes its context's sticky error.
void Reach(const Stream::Point& point);

// These fail as the driver does if it is not initialised, or if there is no such thing.
void Initialize();
std::deque<Context>& Contexts();
Context& ContextOf(CUdevice device);
Context& Current();
Stream& StreamOf(CUstream handle);

Context*& ThisThreadsContext();

// Fails with no message, for an outcome that a correct program may meet.
[[noreturn]] void Decline(CUresult result);

// Fails with CUDA_ERROR_INVALID_VALUE.
void Require(bool condition, const char* rule);

// Runs `body` under the mutex, and turns a finding into a line of text and a result.
CUresult Call(const char* name, const std::function<void()>& body);

// The objects of one kind that the caller has handles to. No handle is used twice.
template <typename Handle, typename Object>
class Handles {
 public:
  static Handle Add(std::shared_ptr<Object> object) {
    static uintptr_t next = 0x1000;
    const auto handle = reinterpret_cast<Handle>(next += 16);  // NOLINT(performance-no-int-to-ptr)
    Table()[handle] = std::move(object);
    return handle;
  }

  static const std::shared_ptr<Object>& Get(Handle handle) {
    const auto found = Table().find(handle);
    if (found == Table().end())
      Fail(CUDA_ERROR_INVALID_HANDLE, "the handle is unknown or destroyed");
    return found->second;
  }

  static void Remove(Handle handle) {
    Get(handle);
    Table().erase(handle);
  }

 private:
  static auto& Table() {
    static auto* const table = new std::map<Handle, std::shared_ptr<Object>>;
    return *table;
  }
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_DRIVER_CONTEXT_H_
