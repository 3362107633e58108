#include "server/device/gpu/worker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/resources/still_wanted.h"

namespace tilepool {
namespace {

// Time is counted in the watcher's ticks, so that a pause of the whole machine is no hang.
constexpr std::chrono::milliseconds kTick(100);
constexpr std::chrono::seconds kLongestFreeze(3);

constexpr int64_t kLeastBulkBytes = 256 << 10;

}  // namespace

WorkerId NewWorkerId() {
  static std::atomic<WorkerId> last = 0;
  return ++last;
}

absl::StatusOr<std::shared_ptr<Worker>> Worker::Start(std::string name,
                                                      std::chrono::seconds patience) {
  ASSIGN_OR_RETURN(const File file, SharedMemory::MakeFile());
  ASSIGN_OR_RETURN(std::shared_ptr<SharedMemory> shared, SharedMemory::Map(file));
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerProcess> process, WorkerProcess::Start(name, file));
  std::shared_ptr<Worker> worker(new Worker(std::move(name), std::move(shared)));
  worker->watcher_ =
      std::jthread([self = worker.get(), process = std::move(process), patience](
                       const std::stop_token& stop) { self->Watch(stop, *process, patience); });
  return worker;
}

void Worker::Release(WorkerId id) {
  if (has_ended_) return;
  const MutexLock lock(mutex_);
  released_.push_back(id);
}

std::string Worker::fate() const { return absl::StrCat(name_, " was restarted: ", ending_.cause); }

absl::Status Worker::Ended() const { return absl::UnavailableError(fate()); }

bool Worker::AwaitEnd(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (!is_gone_ && !stop.stop_requested()) lock.WaitFor(gone_, kTick);
  return is_gone_;
}

void Worker::Watch(const std::stop_token& stop, WorkerProcess& process,
                   std::chrono::seconds patience) {
  const std::stop_callback hang_up(stop, [&] { process.HangUp(); });
  std::optional<WorkerProcess::Ending> ending;
  uint64_t heartbeats = 0;
  int silent_ticks = 0;
  while (!(ending = process.Listen(kTick))) {
    // A program can be slow to start, and the first question times that.
    const uint64_t before = std::exchange(heartbeats, shared_->heartbeats);
    silent_ticks = heartbeats == before && heartbeats > 0 ? silent_ticks + 1 : 0;
    if (silent_ticks * kTick > kLongestFreeze) {
      ending = {.cause = absl::StrCat("its worker was frozen for ", kLongestFreeze.count(), " s")};
    }
    for (Seat& seat : seats_) {
      int ticks = seat.ticks_waited;
      if (ticks >= 0) seat.ticks_waited.compare_exchange_strong(ticks, ticks + 1);
      if (ticks * kTick <= patience) continue;
      ending = {.cause = absl::StrCat("the driver did not answer for ", patience.count(), " s"),
                .is_fault = true};
    }
    if (ending) break;
  }
  ending_ = *std::move(ending);
  has_ended_ = true;
  for (Mailbox& mailbox : shared_->mailboxes) mailbox.Wake();
  process.End();
  const MutexLock lock(mutex_);
  is_gone_ = true;
  gone_.notify_all();
}

Worker::Lane::Lane(Worker& worker) : worker_(worker) {
  auto& seats = worker_.seats_;
  MutexLock lock(worker_.mutex_);
  while ((number_ = std::ranges::find(seats, false, &Seat::is_taken) - seats.begin()) ==
         seats.size())
    lock.WaitFor(worker_.vacated_, kCheckInterval);
  seat().is_taken = true;
}

Worker::Lane::~Lane() {
  const MutexLock lock(worker_.mutex_);
  seat().is_taken = false;
  worker_.vacated_.notify_one();
}

absl::Status Worker::Lane::SendCopy(const AskCopy& copy, int64_t bytes) {
  seat().next_buffer = (copy.buffer + 1) % SharedMemory::kBuffersInLane;
  return Send(copy, bytes >= kLeastBulkBytes);
}

std::string& Worker::Lane::BeginQuestion() {
  std::string& bytes = seat().bytes;
  bytes.clear();
  const MutexLock lock(worker_.mutex_);
  Pack(worker_.released_, bytes);
  worker_.released_.clear();
  return bytes;
}

absl::Status Worker::Lane::EndQuestion(bool is_bulk) {
  mailbox().set_bulk(is_bulk);
  seat().ticks_waited = 0;
  const bool is_sent =
      !worker_.has_ended_ && mailbox().Send(Side::kServer, seat().bytes, worker_.has_ended_);
  return is_sent ? absl::OkStatus() : worker_.Ended();
}

absl::StatusOr<Unpacker> Worker::Lane::AwaitAnswer() {
  if (!mailbox().Receive(Side::kServer, seat().bytes, worker_.has_ended_)) return worker_.Ended();
  seat().ticks_waited = -1;
  return Unpacker(seat().bytes);
}

}  // namespace tilepool
