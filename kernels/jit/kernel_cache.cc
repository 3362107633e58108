#include "kernels/jit/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/status.h"
#include "kernels/jit/digest.h"

namespace tilepool {
namespace {

// Part of every key. It changes when the same inputs would be built or stored differently.
constexpr std::string_view kFormat = "tilepool kernel 1";

constexpr std::chrono::milliseconds kCheckInterval(20);

// The most that one process compiles, and how far down a queue it looks for them.
constexpr size_t kMostJoined = 8;
constexpr size_t kMostJoinedBytes = size_t{64} << 10;
constexpr size_t kMostLookedAt = 256;

size_t SharedCompilers() { return std::clamp(std::thread::hardware_concurrency(), 1U, 16U); }

}  // namespace

UntypedKernelCache::UntypedKernelCache(std::unique_ptr<Compiler> compiler, Loader load,
                                       std::filesystem::path directory)
    : compiler_(std::move(compiler)),
      load_(load),
      identity_(DigestOf({kFormat, compiler_->identity()})),
      disk_(std::move(directory), kMostDiskBytes) {}

UntypedKernelCache::~UntypedKernelCache() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  queued_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

absl::StatusOr<std::vector<UntypedKernelCache::Loaded>> UntypedKernelCache::Get(
    absl::Span<const std::string> sources, const std::shared_ptr<Requester>& requester,
    absl::FunctionRef<absl::Status()> still_wanted) {
  std::vector<std::shared_ptr<Flight>> flights;
  const absl::Cleanup leave = [&] { Leave(flights); };
  for (const std::string& source : sources) {
    RETURN_IF_ERROR(still_wanted());
    flights.push_back(Join(source, requester));
  }
  std::vector<Loaded> modules;
  for (const std::shared_ptr<Flight>& flight : flights) {
    ASSIGN_OR_RETURN(modules.emplace_back(), Await(*flight, still_wanted));
  }
  return modules;
}

std::shared_ptr<UntypedKernelCache::Flight> UntypedKernelCache::Join(
    const std::string& source, const std::shared_ptr<Requester>& requester) {
  auto flight = std::make_shared<Flight>(DigestOf({identity_, source}), source, 1, true);
  {
    const std::scoped_lock lock(mutex_);
    if (const Loaded* module = modules_.Find(flight->key)) {
      ++requester->from_memory;
      flight->outcome = *module;
      return flight;
    }
    if (const auto [earlier, is_new] = flights_.try_emplace(flight->key, flight); !is_new) {
      ++requester->from_memory;
      ++earlier->second->callers;
      Enqueue(earlier->second, requester);
      return earlier->second;
    }
  }
  // The caller reads the disk itself, so that a hit does not queue behind compilations.
  if (const std::optional<std::string> bytes = disk_.Find(flight->key)) {
    if (Outcome module = load_(*bytes); module.ok()) {
      ++requester->from_disk;
      Land(*flight, std::move(module));
      return flight;
    }
  }
  const std::scoped_lock lock(mutex_);
  flight->is_taken = false;
  Enqueue(flight, requester);
  return flight;
}

void UntypedKernelCache::Leave(absl::Span<const std::shared_ptr<Flight>> flights) {
  const std::scoped_lock lock(mutex_);
  bool has_dropped = false;
  for (const std::shared_ptr<Flight>& flight : flights) {
    if (--flight->callers > 0 || flight->outcome.has_value()) continue;
    flight->is_taken = has_dropped = true;
    flight->abandoned.request_stop();
    flights_.erase(flight->key);
  }
  if (!has_dropped) return;
  for (Queue& queue : queues_) {
    std::erase_if(queue.flights, [](const auto& flight) { return flight->is_taken; });
  }
}

void UntypedKernelCache::Enqueue(const std::shared_ptr<Flight>& flight,
                                 const std::shared_ptr<Requester>& requester) {
  if (flight->is_taken) return;
  auto queue = std::ranges::find(queues_, requester, &Queue::requester);
  if (queue == queues_.end()) queue = queues_.insert(queues_.begin(), {.requester = requester});
  queue->flights.push_back(flight);
  // A worker may be busy with an abandoned flight, which `flights_` does not count.
  if (workers_.size() <
      std::min(flights_.size() + compiling_, SharedCompilers() + queues_.size() - 1)) {
    workers_.emplace_back(&UntypedKernelCache::Work, this);
  }
  queued_.notify_one();
}

std::list<UntypedKernelCache::Queue>::iterator UntypedKernelCache::ChooseQueue() {
  for (Queue& queue : queues_) {
    while (!queue.flights.empty() && queue.flights.front()->is_taken) queue.flights.pop_front();
  }
  queues_.remove_if(
      [](const Queue& queue) { return queue.flights.empty() && queue.compiling == 0; });
  const auto best = std::ranges::min_element(queues_, {}, [](const Queue& queue) {
    return std::pair(queue.flights.empty(), queue.compiling);
  });
  const bool may_start = best != queues_.end() && !best->flights.empty() &&
                         (best->compiling == 0 || compiling_ < SharedCompilers());
  return may_start ? best : queues_.end();
}

// Takes the first flight, and those that can join it. It takes fewer as the queue shortens, so that
// the compilers finish together.
UntypedKernelCache::Flights UntypedKernelCache::TakeFrom(Queue& queue) {
  const size_t most =
      std::clamp(queue.flights.size() / (SharedCompilers() + 1), size_t{1}, kMostJoined);
  Flights taken;
  size_t bytes = 0;
  auto next = queue.flights.begin();
  for (size_t i = 0; i < kMostLookedAt && next != queue.flights.end() && taken.size() < most; ++i) {
    Flight& flight = **next;
    const bool joins =
        taken.empty() || (!flight.is_taken && bytes + flight.source.size() <= kMostJoinedBytes &&
                          compiler_->CanJoin(taken.front()->source, flight.source));
    if (!joins) {
      ++next;
      continue;
    }
    flight.is_taken = true;
    bytes += flight.source.size();
    taken.push_back(*next);
    next = queue.flights.erase(next);
  }
  return taken;
}

UntypedKernelCache::Outcome UntypedKernelCache::Await(
    const Flight& flight, absl::FunctionRef<absl::Status()> still_wanted) {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      landed_.wait_for(lock, kCheckInterval, [&] { return flight.outcome.has_value(); });
      if (flight.outcome.has_value()) {
        const Outcome& outcome = *flight.outcome;
        if (outcome.ok()) return outcome;
        // A plain copy shares a count inside the prebuilt Abseil, where TSan cannot see it.
        return absl::Status(outcome.status().code(), outcome.status().message());
      }
    }
    RETURN_IF_ERROR(still_wanted());
  }
}

void UntypedKernelCache::Land(Flight& flight, Outcome outcome) {
  std::vector<Loaded> displaced;  // Unloaded once the lock is released.
  const std::scoped_lock lock(mutex_);
  if (outcome.ok()) displaced = modules_.Insert(flight.key, *outcome);
  flight.outcome = std::move(outcome);
  // The key of an abandoned flight may be a later flight's by now.
  if (!flight.abandoned.stop_requested()) flights_.erase(flight.key);
  landed_.notify_all();
}

void UntypedKernelCache::Work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const auto queue = ChooseQueue();
    if (queue == queues_.end()) {
      queued_.wait(lock);
      continue;
    }
    queues_.splice(queues_.end(), queues_, queue);
    const Flights flights = TakeFrom(*queue);
    ++queue->compiling;
    ++compiling_;
    lock.unlock();
    Build(flights, *queue->requester);
    lock.lock();
    --queue->compiling;
    --compiling_;
  }
}

void UntypedKernelCache::Build(const Flights& flights, Requester& requester) {
  requester.compilations += std::ssize(flights);
  const auto timed = [&](const auto& compile) {
    const auto start = std::chrono::steady_clock::now();
    auto result = compile();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    requester.compile_seconds += elapsed.count();
    return result;
  };
  if (flights.size() > 1) {
    if (const auto joined = timed([&] { return CompileJoined(flights); }); joined.ok()) {
      for (size_t i = 0; i < flights.size(); ++i)
        Land(*flights[i], Keep(*flights[i], (*joined)[i]));
      return;
    }
  }
  // On its own, a source fails only for its own faults.
  for (const std::shared_ptr<Flight>& flight : flights) {
    const auto compile = [&] {
      return compiler_->Compile(flight->source, flight->abandoned.get_token());
    };
    Land(*flight, Keep(*flight, timed(compile)));
  }
}

// It stops once all are abandoned.
absl::StatusOr<std::vector<std::string>> UntypedKernelCache::CompileJoined(
    const Flights& flights) const {
  std::stop_source all_abandoned;
  std::atomic<size_t> wanted = flights.size();
  const auto count_off = [&] {
    if (--wanted == 0) all_abandoned.request_stop();
  };
  std::list<std::stop_callback<decltype(count_off)>> watches;
  std::vector<std::string_view> sources;
  for (const std::shared_ptr<Flight>& flight : flights) {
    watches.emplace_back(flight->abandoned.get_token(), count_off);
    sources.emplace_back(flight->source);
  }
  return compiler_->CompileJoined(sources, all_abandoned.get_token());
}

UntypedKernelCache::Outcome UntypedKernelCache::Keep(const Flight& flight,
                                                     const absl::StatusOr<std::string>& bytes) {
  RETURN_IF_ERROR(bytes.status());
  Outcome module = load_(*bytes);
  if (module.ok()) disk_.Store(flight.key, *bytes);
  return module;
}

}  // namespace tilepool
