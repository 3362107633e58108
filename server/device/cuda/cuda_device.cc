#include "server/device/cuda/cuda_device.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "core/status.h"
#include "kernels/headers.h"
#include "kernels/jit/kernel_cache.h"
#include "kernels/jit/nvrtc.h"
#include "server/device/cuda/card.h"
#include "server/device/cuda/cuda_program.h"
#include "server/device/cuda/leaf_checks.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

using StillWanted = absl::FunctionRef<absl::Status()>;

constexpr std::chrono::milliseconds kCheckInterval(10);

using Cache = KernelCache<CudaModule>;  // The GPUs of one architecture share one.

class CudaDevice : public Device {
 public:
  CudaDevice(Card card, std::unique_ptr<CudaAllocator> allocator,
             std::unique_ptr<KernelQueue> queue, std::shared_ptr<Cache> cache, bool is_trusted)
      : target_{.name = std::move(card.name), .gpu = std::move(card.gpu)},
        description_(std::move(card.description)),
        allocator_(std::move(allocator)),
        queue_(std::move(queue)),
        cache_(std::move(cache)),
        is_tested_(is_trusted) {}

  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] std::string description() const override { return description_; }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) override {
    return allocator_->Allocate(bytes);
  }

  absl::StatusOr<std::unique_ptr<const Runnable>> Load(
      Executable executable, const std::shared_ptr<Requester>& requester,
      absl::FunctionRef<absl::Status()> still_wanted) override {
    const std::vector<std::string> sources = std::exchange(executable.sources, {});
    ASSIGN_OR_RETURN(auto modules, cache_->Get(sources, requester, still_wanted));
    return MakeCudaProgram(std::move(executable), std::move(modules), gpu(), *queue_);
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
          Check(Coverage::kEachLeaf, still_wanted);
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
    return Check(Coverage::kEachType, absl::OkStatus);
  }

 private:
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor set it.
  Gpu& gpu() { return *target_.gpu; }

  absl::StatusOr<std::vector<LeafCheck>> Check(Coverage coverage, StillWanted still_wanted) {
    return CheckLeaves(*this, coverage, still_wanted);
  }

  void Disable(const LeafCheck& check) {
    spdlog::error("{}: the {} leaf is disabled, because it failed its self-test on {}: {}",
                  target_.name, NameOf(check.leaf), check.type, check.failure);
    std::erase(gpu().leaves, check.leaf);
    disabled_.push_back(check.leaf);
  }

  Target target_;  // Its leaves change only before the first plan is made.
  const std::string description_;
  const std::unique_ptr<CudaAllocator> allocator_;
  const std::unique_ptr<KernelQueue> queue_;
  const std::shared_ptr<Cache> cache_;

  mutable std::mutex mutex_;  // Guards all that follows.
  std::condition_variable tested_;
  bool is_testing_ = false;
  bool is_tested_;
  std::vector<Leaf> disabled_;
};

class OpenCuda final : public Cuda {
 public:
  OpenCuda(CudaOptions options, std::shared_ptr<const Driver> driver, int count, Nvrtc nvrtc)
      : options_(std::move(options)),
        driver_(std::move(driver)),
        count_(count),
        nvrtc_(std::move(nvrtc)) {}

  [[nodiscard]] int device_count() const override { return count_; }

  absl::StatusOr<Opened> OpenDevice(int ordinal) override {
    if (ordinal >= count_) {
      return absl::NotFoundError(
          absl::StrFormat("the driver shows only %d GPU%s", count_, count_ == 1 ? "" : "s"));
    }
    ASSIGN_OR_RETURN(Card card, DescribeCard(*driver_, ordinal));
    if (const auto& trusted = options_.trusted_leaves) {
      std::erase_if(card.gpu.leaves, [&](Leaf leaf) {
        return leaf != Leaf::kFma && std::ranges::count(*trusted, NameOf(leaf)) == 0;
      });
    }
    ASSIGN_OR_RETURN(const auto context, Context::Open(driver_, card.device));
    ASSIGN_OR_RETURN(auto allocator, CudaAllocator::Make(context));
    ASSIGN_OR_RETURN(auto cache, CacheFor(card.gpu.architecture));
    std::optional<Spinner> spinner;
    if (options_.spin_cycles > 0) {
      ASSIGN_OR_RETURN(spinner, Spinner::Make(*context, *cache, options_.spin_cycles));
    }
    ASSIGN_OR_RETURN(auto queue, KernelQueue::Make(context, *allocator, std::move(spinner)));
    const int64_t capacity = allocator->capacity();
    return Opened{.device = std::make_unique<CudaDevice>(std::move(card), std::move(allocator),
                                                         std::move(queue), std::move(cache),
                                                         options_.trusted_leaves.has_value()),
                  .capacity = capacity};
  }

 private:
  absl::StatusOr<std::shared_ptr<Cache>> CacheFor(int architecture) {
    std::shared_ptr<Cache>& cache = caches_[architecture];
    if (cache) return cache;
    const CudaImage image = options_.loads_ptx ? CudaImage::kPtx : CudaImage::kCubin;
    ASSIGN_OR_RETURN(auto compiler,
                     MakeNvrtcCompiler(nvrtc_, architecture, image, KernelHeaders()));
    cache = std::make_shared<Cache>(std::move(compiler), options_.cache_dir);
    return cache;
  }

  const CudaOptions options_;
  const std::shared_ptr<const Driver> driver_;
  const int count_;
  const Nvrtc nvrtc_;
  std::map<int, std::shared_ptr<Cache>> caches_;  // By architecture.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Cuda>> Cuda::Open(CudaOptions options) {
  ASSIGN_OR_RETURN(std::shared_ptr<const Driver> driver, Driver::Open(options.on_fault));
  int count = 0;
  RETURN_IF_ERROR(driver->cuDeviceGetCount(&count));
  if (count == 0) return absl::NotFoundError("the CUDA driver shows no GPU");
  ASSIGN_OR_RETURN(Nvrtc nvrtc, Nvrtc::Find(options.nvrtc));
  return std::make_unique<OpenCuda>(std::move(options), std::move(driver), count, std::move(nvrtc));
}

void ActAsCudaCompiler(absl::Span<const std::string_view> arguments) {
  ActAsNvrtcChild(arguments, KernelHeaders());
}

}  // namespace tilepool
