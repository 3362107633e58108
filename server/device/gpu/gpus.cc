#include "server/device/gpu/gpus.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "kernels/headers.h"

namespace tilepool {
namespace {

// The longest that a call to the driver may take. To assemble PTX, it may need minutes.
constexpr std::chrono::seconds kDriverPatience(60);
constexpr std::chrono::seconds kAssemblerPatience(600);

constexpr const char* kSpinnerSource = R"(
    extern "C" __global__ void tilepool_spin(long long cycles) {
      const long long start = clock64();
      while (clock64() - start < cycles) {}
    })";

std::string NameOfGpu(int ordinal) { return absl::StrCat("cuda:", ordinal); }

}  // namespace

absl::StatusOr<std::unique_ptr<Gpus>> Gpus::Find(GpuOptions options, int first) {
  ASSIGN_OR_RETURN(Described described, Describe(first, options));
  ASSIGN_OR_RETURN(Nvrtc nvrtc, Nvrtc::Find(options.nvrtc));
  std::unique_ptr<Gpus> gpus(
      new Gpus(std::move(options), std::move(nvrtc), described.answer.device_count));
  const MutexLock lock(gpus->mutex_);
  gpus->started_.emplace(first, std::move(described));
  return gpus;
}

absl::StatusOr<Gpus::Opened> Gpus::Open(int ordinal) {
  ASSIGN_OR_RETURN(Described first, TakeOrDescribe(ordinal));
  RETURN_IF_ERROR(first.answer.usable);
  Card& card = first.answer.card;
  if (const auto& trusted = options_.trusted_leaves) {
    std::erase_if(card.gpu.leaves, [&](Leaf leaf) {
      return leaf != Leaf::kFma && std::ranges::count(*trusted, NameOf(leaf)) == 0;
    });
  }
  ASSIGN_OR_RETURN(std::shared_ptr<GpuKernelCache> cache, CacheFor(card.gpu.architecture));
  AskOpen open{.patience = options_.patience, .spin_cycles = options_.spin_cycles};
  if (open.spin_cycles > 0) {
    ASSIGN_OR_RETURN(const auto kernels,
                     cache->Get({kSpinnerSource}, std::make_shared<Requester>(), absl::OkStatus));
    open.spinner = kernels.front()->image;
  }
  ASSIGN_OR_RETURN(const int64_t capacity, first.worker->Ask(open));

  const auto reopen = [ordinal, open, options = options_,
                       model = card.description]() -> absl::StatusOr<std::shared_ptr<Worker>> {
    ASSIGN_OR_RETURN(Described next, Describe(ordinal, options));
    RETURN_IF_ERROR(next.answer.usable);
    if (next.answer.card.description != model)
      return absl::NotFoundError("the driver now shows another card in its place");
    RETURN_IF_ERROR(next.worker->Ask(open).status());
    return std::move(next.worker);
  };
  auto keeper = std::make_unique<Keeper>(NameOfGpu(ordinal), std::move(first.worker), reopen);
  return Opened{.device = MakeGpuDevice(NameOfGpu(ordinal), std::move(card), std::move(keeper),
                                        std::move(cache), options_.trusted_leaves.has_value()),
                .capacity = capacity};
}

absl::StatusOr<Gpus::Described> Gpus::Describe(int ordinal, const GpuOptions& options) {
  Described described;
  ASSIGN_OR_RETURN(
      described.worker,
      Worker::Start(NameOfGpu(ordinal), options.loads_ptx ? kAssemblerPatience : kDriverPatience));
  ASSIGN_OR_RETURN(described.answer, described.worker->Ask(AskDescribe{.ordinal = ordinal}));
  return described;
}

absl::StatusOr<Gpus::Described> Gpus::TakeOrDescribe(int ordinal) {
  {
    const MutexLock lock(mutex_);
    if (auto started = started_.extract(ordinal)) return std::move(started.mapped());
  }
  return Describe(ordinal, options_);
}

absl::StatusOr<std::shared_ptr<GpuKernelCache>> Gpus::CacheFor(int architecture) {
  const MutexLock lock(mutex_);
  std::shared_ptr<GpuKernelCache>& cache = caches_[architecture];
  if (cache) return cache;
  const CudaImage image = options_.loads_ptx ? CudaImage::kPtx : CudaImage::kCubin;
  ASSIGN_OR_RETURN(auto compiler, MakeNvrtcCompiler(nvrtc_, architecture, image, KernelHeaders()));
  cache = std::make_shared<GpuKernelCache>(std::move(compiler), options_.cache_dir);
  return cache;
}

void ActAsCudaCompiler(absl::Span<const std::string_view> arguments) {
  ActAsNvrtcChild(arguments, KernelHeaders());
}

}  // namespace tilepool
