#include "server/device/cpu/cpu_device.h"

#include <utility>

#include "core/status.h"
#include "kernels/headers.h"
#include "kernels/jit/clang.h"
#include "kernels/jit/kernel_cache.h"
#include "kernels/tile/step.h"
#include "server/device/cpu/cpu_program.h"
#include "server/device/cpu/host.h"
#include "server/device/cpu/workers.h"
#include "server/device/host/host_allocator.h"

namespace tilepool {
namespace {

class CpuDevice : public Device {
 public:
  CpuDevice(Host host, std::unique_ptr<Compiler> compiler, const std::filesystem::path& cache_dir)
      : host_(std::move(host)),
        cache_(std::move(compiler), cache_dir),
        workers_(host_.target.workers) {}

  [[nodiscard]] const Target& target() const override { return host_.target; }
  [[nodiscard]] std::string description() const override { return host_.description; }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) override {
    return allocator_.Allocate(bytes);
  }

  absl::StatusOr<std::unique_ptr<const Runnable>> Load(
      Executable executable, const std::shared_ptr<Requester>& requester,
      absl::FunctionRef<absl::Status()> still_wanted) override {
    ASSIGN_OR_RETURN(auto modules, cache_.Get(executable.sources, requester, still_wanted));
    return MakeCpuProgram(std::move(executable), std::move(modules), workers_);
  }

 private:
  Host host_;
  HostAllocator allocator_;
  KernelCache<Module> cache_;
  Workers workers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> MakeCpuDevice(const CpuOptions& options) {
  Host host = DescribeHost(options.threads);
  ASSIGN_OR_RETURN(std::unique_ptr<Compiler> compiler,
                   MakeClangCompiler(host.compiler_flags, KernelHeaders(),
                                     {tile::kEntryName, tile::kBoundsEntryName}));
  return std::make_unique<CpuDevice>(std::move(host), std::move(compiler), options.cache_dir);
}

}  // namespace tilepool
