#include "kernels/jit/kernel_cache.h"

#include <algorithm>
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

constexpr std::chrono::milliseconds kCheckInterval(10);

size_t MostWorkers() { return std::clamp(std::thread::hardware_concurrency(), 1U, 16U); }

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
    absl::Span<const std::string> sources, absl::FunctionRef<absl::Status()> still_wanted) {
  std::vector<std::shared_ptr<Flight>> flights;
  const absl::Cleanup leave = [&] {
    const std::scoped_lock lock(mutex_);
    for (const std::shared_ptr<Flight>& flight : flights) --flight->callers;
  };
  for (const std::string& source : sources) {
    RETURN_IF_ERROR(still_wanted());
    flights.push_back(Join(source));
  }
  std::vector<Loaded> modules;
  for (const std::shared_ptr<Flight>& flight : flights) {
    ASSIGN_OR_RETURN(modules.emplace_back(), Await(*flight, still_wanted));
  }
  return modules;
}

std::shared_ptr<UntypedKernelCache::Flight> UntypedKernelCache::Join(const std::string& source) {
  auto flight = std::make_shared<Flight>(DigestOf({identity_, source}), source, 1);
  {
    const std::scoped_lock lock(mutex_);
    if (const Loaded* module = modules_.Find(flight->key)) {
      flight->outcome = *module;
      return flight;
    }
    if (const auto [earlier, is_new] = flights_.try_emplace(flight->key, flight); !is_new) {
      ++earlier->second->callers;
      return earlier->second;
    }
  }
  // The caller reads the disk itself, so that a hit does not queue behind compilations.
  if (const std::optional<std::string> bytes = disk_.Find(flight->key)) {
    if (Outcome module = load_(*bytes); module.ok()) {
      Land(*flight, std::move(module));
      return flight;
    }
  }
  const std::scoped_lock lock(mutex_);
  queue_.push_back(flight);
  if (workers_.size() < std::min(flights_.size(), MostWorkers())) {
    workers_.emplace_back(&UntypedKernelCache::Work, this);
  }
  queued_.notify_one();
  return flight;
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
  flights_.erase(flight.key);
  landed_.notify_all();
}

void UntypedKernelCache::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    queued_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    const std::shared_ptr<Flight> flight = std::move(queue_.front());
    queue_.pop_front();
    if (flight->callers == 0) {
      flights_.erase(flight->key);
      continue;
    }
    lock.unlock();
    Land(*flight, Build(*flight));
  }
}

UntypedKernelCache::Outcome UntypedKernelCache::Build(const Flight& flight) {
  ++compilations_;
  ASSIGN_OR_RETURN(const std::string bytes, compiler_->Compile(flight.source));
  Outcome module = load_(bytes);
  if (module.ok()) disk_.Store(flight.key, bytes);
  return module;
}

}  // namespace tilepool
