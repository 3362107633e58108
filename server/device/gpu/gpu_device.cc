#include "server/device/gpu/gpu_device.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/device/gpu/gpu_memory.h"
#include "server/device/gpu/leaf_checks.h"
#include "server/resources/still_wanted.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(std::string name, Card card, std::unique_ptr<Keeper> keeper,
            std::shared_ptr<GpuKernelCache> cache, bool is_trusted)
      : target_{.name = std::move(name), .gpu = std::move(card.gpu)},
        description_(std::move(card.description)),
        keeper_(std::move(keeper)),
        cache_(std::move(cache)),
        is_tested_(is_trusted) {}

  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] std::string description() const override { return description_; }
  [[nodiscard]] State state() const override { return keeper_->state(); }
  [[nodiscard]] int64_t restarts() const override { return keeper_->restarts(); }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) override {
    ASSIGN_OR_RETURN(std::shared_ptr<Worker> worker, keeper_->Current());
    return AllocateOn(std::move(worker), bytes);
  }

  absl::StatusOr<std::unique_ptr<const Runnable>> Load(Executable executable,
                                                       const std::shared_ptr<Requester>& requester,
                                                       StillWanted still_wanted) override {
    ASSIGN_OR_RETURN(auto kernels, cache_->Get(executable.sources, requester, still_wanted));
    return MakeGpuProgram(std::move(executable), std::move(kernels), requester, *keeper_,
                          quarantine_);
  }

  // The first caller runs the self-test. If it leaves, the next starts again.
  absl::Status Prepare(StillWanted still_wanted) override {
    std::unique_lock lock(mutex_);
    while (is_testing_) {
      tested_.wait_for(lock, kCheckInterval);
      RETURN_IF_ERROR(still_wanted());
    }
    if (!is_tested_) {
      is_testing_ = true;
      lock.unlock();
      const absl::StatusOr<std::vector<LeafCheck>> checks =
          CheckLeaves(*this, Coverage::kEachLeaf, still_wanted);
      lock.lock();
      is_testing_ = false;
      tested_.notify_all();
      RETURN_IF_ERROR(checks.status());
      for (const LeafCheck& check : *checks) {
        if (!check.failure.empty() && std::ranges::count(disabled_, check.leaf) == 0)
          Disable(check);
      }
      is_tested_ = true;
    }
    if (std::ranges::count(disabled_, Leaf::kFma) == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s runs nothing, because even its plain leaf failed the self-test: see the server's log",
        target_.name));
  }

  [[nodiscard]] std::vector<Leaf> disabled_leaves() const override {
    const std::scoped_lock lock(mutex_);
    return disabled_;
  }

  absl::StatusOr<std::vector<LeafCheck>> SelfTest() override {
    return CheckLeaves(*this, Coverage::kEachType, absl::OkStatus);
  }

 private:
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor set it.
  Gpu& gpu() { return *target_.gpu; }

  void Disable(const LeafCheck& check) {
    spdlog::error("{}: the {} leaf is disabled, because it failed its self-test on {}: {}",
                  target_.name, NameOf(check.leaf), check.type, check.failure);
    std::erase(gpu().leaves, check.leaf);
    disabled_.push_back(check.leaf);
  }

  Target target_;  // Its leaves change only before the first plan is made.
  const std::string description_;
  const std::unique_ptr<Keeper> keeper_;
  const std::shared_ptr<GpuKernelCache> cache_;
  Quarantine quarantine_;

  mutable std::mutex mutex_;  // Guards all that follows.
  std::condition_variable tested_;
  bool is_testing_ = false;
  bool is_tested_;
  std::vector<Leaf> disabled_;
};

}  // namespace

std::unique_ptr<Device> MakeGpuDevice(std::string name, Card card, std::unique_ptr<Keeper> keeper,
                                      std::shared_ptr<GpuKernelCache> cache, bool is_trusted) {
  return std::make_unique<GpuDevice>(std::move(name), std::move(card), std::move(keeper),
                                     std::move(cache), is_trusted);
}

}  // namespace tilepool
