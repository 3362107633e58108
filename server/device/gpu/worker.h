// The server's line to one worker, from that worker's start to its end.

#ifndef SERVER_DEVICE_GPU_WORKER_H_
#define SERVER_DEVICE_GPU_WORKER_H_

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/status.h"
#include "server/device/gpu/spares.h"
#include "server/device/gpu/worker_process.h"
#include "server/device/link/archive.h"
#include "server/device/link/questions.h"
#include "server/resources/mutex.h"

namespace tilepool {

// Unique in this process.
WorkerId NewWorkerId();

// Thread-safe. Once the worker has ended, every question fails with UNAVAILABLE.
class Worker {
 public:
  class Lane;

  // A question that takes longer than `patience` ends the worker.
  static absl::StatusOr<std::shared_ptr<Worker>> Start(std::string name,
                                                       std::chrono::seconds patience);

  template <typename Asked>
  absl::StatusOr<typename Asked::Answer> Ask(const Asked& question);

  // The worker hears of it with the next question.
  void Release(WorkerId id);
  Spares& spares() { return spares_; }

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  // These need it to have ended.
  [[nodiscard]] bool has_faulted() const { return ending_.is_fault; }
  [[nodiscard]] std::string fate() const;  // As Memory::loss gives it.

  // Returns true once the process has gone, or false if `stop` comes first.
  bool AwaitEnd(const std::stop_token& stop);

 private:
  // What belongs to whoever has the lane.
  struct Seat {
    bool is_taken = false;  // `mutex_` guards this.
    std::string bytes;
    size_t next_buffer = 0;
    std::atomic<int> ticks_waited = -1;  // For the answer that is due, if there is one.
  };

  Worker(std::string name, std::shared_ptr<SharedMemory> shared)
      : name_(std::move(name)), shared_(std::move(shared)) {}

  void Watch(const std::stop_token& stop, WorkerProcess& process, std::chrono::seconds patience);
  [[nodiscard]] absl::Status Ended() const;

  const std::string name_;
  const std::shared_ptr<SharedMemory> shared_;
  std::array<Seat, SharedMemory::kLanes> seats_;
  Spares spares_;
  WorkerProcess::Ending ending_;  // It is set before the next.
  std::atomic<bool> has_ended_ = false;

  Mutex mutex_;
  std::condition_variable vacated_;
  std::condition_variable gone_;
  std::vector<WorkerId> released_ ABSL_GUARDED_BY(mutex_);
  bool is_gone_ ABSL_GUARDED_BY(mutex_) = false;

  std::jthread watcher_;  // Last, so that it stops first.
};

// Has one of a worker's lanes for as long as it lives. Used by one thread.
class Worker::Lane {
 public:
  // Takes the first that is free, whose thread is the likeliest to be awake.
  explicit Lane(Worker& worker);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  // The buffer of the next AskCopy, which is free even while the last is unanswered.
  [[nodiscard]] size_t next_buffer() const { return seat().next_buffer; }
  [[nodiscard]] std::byte* bytes_of(size_t buffer) const {
    return worker_.shared_->buffers[number_][buffer].data();
  }

  // Each question that was sent must have its answer received before the next.
  template <typename Asked>
  absl::Status Send(const Asked& question, bool is_bulk = false) {
    std::string& bytes = BeginQuestion();
    Pack(Question(std::in_place_type<Asked>).index(), bytes);
    Pack(question, bytes);
    return EndQuestion(is_bulk);
  }

  // Also moves on to the next buffer.
  absl::Status SendCopy(const AskCopy& copy, int64_t bytes);

  template <typename Asked>
  absl::StatusOr<typename Asked::Answer> Receive() {
    ASSIGN_OR_RETURN(Unpacker unpacker, AwaitAnswer());
    RETURN_IF_ERROR(unpacker.Next<absl::Status>());
    auto answer = unpacker.Next<typename Asked::Answer>();
    if (unpacker.is_whole()) return answer;
    return absl::InternalError("a GPU's worker sent a garbled answer");
  }

 private:
  [[nodiscard]] Seat& seat() const { return worker_.seats_[number_]; }
  [[nodiscard]] Mailbox& mailbox() const { return worker_.shared_->mailboxes[number_]; }
  std::string& BeginQuestion();
  absl::Status EndQuestion(bool is_bulk);
  absl::StatusOr<Unpacker> AwaitAnswer();

  Worker& worker_;
  size_t number_ = 0;
};

template <typename Asked>
absl::StatusOr<typename Asked::Answer> Worker::Ask(const Asked& question) {
  Lane lane(*this);
  RETURN_IF_ERROR(lane.Send(question));
  return lane.Receive<Asked>();
}

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_WORKER_H_
