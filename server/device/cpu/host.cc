#include "server/device/cpu/host.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"
#include "server/device/cpu/workers.h"

namespace tilepool {
namespace {

// Of the last cache, for each worker. A large one also serves cores that this process cannot see.
constexpr int64_t kMostCacheShare = int64_t{8} << 20;

// The cores that this process may run on, and that its container's quota pays for.
int UsableCores() {
  int64_t cores = std::ssize(AllowedCores());
  if (cores == 0) cores = sysconf(_SC_NPROCESSORS_ONLN);
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    cores = std::min(cores, CeilDivide(quota, period));
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

// From sysfs, since the C library counts all the caches of a level that a processor has.
void TakeCacheSizes(Target& target) {
  for (int index = 0;; ++index) {
    const std::string folder = absl::StrCat("/sys/devices/system/cpu/cpu0/cache/index", index);
    int level = 0;
    int64_t kibibytes = 0;
    if (!(std::ifstream(folder + "/level") >> level &&
          std::ifstream(folder + "/size") >> kibibytes))
      return;
    if (level == 2) target.stage_cache_bytes = kibibytes << 10;
    if (level >= 2)
      target.shared_cache_bytes = std::min(kibibytes << 10, target.workers * kMostCacheShare);
  }
}

#ifdef __x86_64__
// Linux gives a process the matrix registers only when it asks, and may refuse.
bool ObtainMatrixUnit() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return __builtin_cpu_supports("amx-bf16") && __builtin_cpu_supports("amx-int8") &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

// Sets what the instruction set gives, and returns its name.
std::string TakeInstructionSet([[maybe_unused]] Host& host) {
#ifdef __x86_64__
  const char* variable = std::getenv("TILEPOOL_INTERNAL_VECTORS");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view widest = variable != nullptr ? variable : "";
  Target& target = host.target;
  std::vector<std::string>& flags = host.compiler_flags;
  if (__builtin_cpu_is("intel")) flags.emplace_back("-DTILE_PAGES_AT_ONCE=8");
  if ((widest.empty() || widest == "avx512") && __builtin_cpu_supports("x86-64-v4")) {
    flags.insert(flags.end(), {"-march=x86-64-v4", "-mprefer-vector-width=512"});
    target.lanes = 16;
    target.registers = 32;
    if (__builtin_cpu_is("amd")) target.streams = 4;
    target.dots_bf16 = __builtin_cpu_supports("avx512bf16");
    target.dots_int8 = __builtin_cpu_supports("avx512vnni");
    if (target.dots_bf16) flags.emplace_back("-mavx512bf16");
    if (target.dots_int8) flags.emplace_back("-mavx512vnni");
    target.has_amx = widest.empty() && target.dots_bf16 && target.dots_int8 && ObtainMatrixUnit();
    if (!target.has_amx) return "AVX-512";
    flags.insert(flags.end(), {"-mamx-tile", "-mamx-bf16", "-mamx-int8"});
    return "AVX-512 and AMX";
  }
  if (widest != "portable" && __builtin_cpu_supports("x86-64-v3")) {
    flags.emplace_back("-march=x86-64-v3");
    target.lanes = 8;
    target.dots_int8 = widest != "avx2" && __builtin_cpu_supports("avxvnni");
    if (target.dots_int8) flags.emplace_back("-mavxvnni");
    return "AVX2";
  }
#endif
  return "portable vectors";
}

}  // namespace

Host DescribeHost(int threads) {
  // The kernels' headers rely on the last three: integers and addresses wrap, memory is read as
  // any type, and the C library's functions have no side effects. They vectorise themselves.
  Host host{.compiler_flags = {"-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize",
                               "-fno-unroll-loops", "-fno-strict-overflow", "-fno-strict-aliasing",
                               "-fno-math-errno"}};
#if __has_feature(address_sanitizer)
  // A sanitized server checks its kernels' accesses too.
  host.compiler_flags.emplace_back("-fsanitize=address");
#endif
  Target& target = host.target;
  target.workers = threads > 0 ? threads : UsableCores();
  TakeCacheSizes(target);
  const std::string instructions = TakeInstructionSet(host);
  target.dots_int16 = target.lanes >= 8 && !target.dots_int8;
  host.description =
      absl::StrCat(target.workers, target.workers == 1 ? " thread, " : " threads, ", instructions,
                   target.dots_bf16 ? ", bf16 dots" : "", target.dots_int8 ? ", int8 dots" : "");
  return host;
}

}  // namespace tilepool
