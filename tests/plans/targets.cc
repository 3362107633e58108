#include "tests/plans/targets.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tilepool {

std::vector<Target> SampleTargets() {
  const auto gpu = [](int architecture, int shared_kibibytes, std::vector<Leaf> leaves) {
    return Target{.name = absl::StrCat("sm_", architecture),
                  .gpu = Gpu{.architecture = architecture,
                             .multiprocessors = 108,
                             .clock_hertz = 1'500'000'000,
                             .memory_bytes_per_second = 2'000'000'000'000,
                             .cache_bytes = 40 << 20,
                             .threads_per_cube = 1024,
                             .threads_per_multiprocessor = 2048,
                             .registers_per_multiprocessor = 65536,
                             .shared_bytes_per_cube = shared_kibibytes << 10,
                             .shared_bytes_per_multiprocessor = (shared_kibibytes + 1) << 10,
                             .leaves = std::move(leaves)}};
  };
  const Target avx512{.name = "avx512",
                      .workers = 8,
                      .lanes = 16,
                      .registers = 32,
                      .dots_bf16 = true,
                      .dots_int8 = true};
  Target amx = avx512;
  amx.name = "amx";
  amx.has_amx = true;
  return {avx512,
          gpu(90, 227, {Leaf::kFma, Leaf::kMma, Leaf::kWgmma}),
          gpu(80, 163, {Leaf::kFma, Leaf::kMma}),
          {.name = "avx2", .workers = 2, .lanes = 8, .dots_int16 = true},
          amx,
          {.name = "portable"}};
}

absl::StatusOr<Target> SampleTarget(std::string_view name) {
  std::string names;
  for (const Target& target : SampleTargets()) {
    if (target.name == name) return target;
    absl::StrAppend(&names, " ", target.name);
  }
  return absl::InvalidArgumentError(absl::StrCat("the target must be one of:", names));
}

}  // namespace tilepool
