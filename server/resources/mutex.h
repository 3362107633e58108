// std::mutex, annotated for -Wthread-safety. Unlike the prebuilt absl::Mutex, TSan can see into it.

#ifndef SERVER_RESOURCES_MUTEX_H_
#define SERVER_RESOURCES_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace tilepool {

class ABSL_LOCKABLE Mutex {
 private:
  friend class MutexLock;

  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex.mutex_) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  // Lets go of the mutex until `condition` is notified, or for at most `time`. It may wake early.
  void WaitFor(std::condition_variable& condition, std::chrono::milliseconds time) {
    condition.wait_for(lock_, time);
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace tilepool

#endif  // SERVER_RESOURCES_MUTEX_H_
