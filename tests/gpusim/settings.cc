#include "tests/gpusim/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "tests/gpusim/finding.h"

namespace gpusim {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;
constexpr std::array<Model, 6> kModels = {{
    {70, "Simulated V100", 80, 1530000, 877000, 4096, 6 << 20, 96 << 10, 0, 2048, 32,
     16384 * kMebibyte},
    {75, "Simulated Tesla T4", 40, 1590000, 5001000, 256, 4 << 20, 64 << 10, 0, 1024, 16,
     15360 * kMebibyte},
    {80, "Simulated A100", 108, 1410000, 1215000, 5120, 40 << 20, 164 << 10, 1024, 2048, 32,
     40960 * kMebibyte},
    {89, "Simulated L4", 58, 2040000, 6251000, 192, 48 << 20, 100 << 10, 1024, 1536, 24,
     23034 * kMebibyte},
    {90, "Simulated H100", 132, 1980000, 2619000, 5120, 50 << 20, 228 << 10, 1024, 2048, 32,
     81559 * kMebibyte},
    {120, "Simulated RTX 5090", 170, 2407000, 14001000, 512, 96 << 20, 100 << 10, 1024, 1536, 24,
     32607 * kMebibyte},
}};

// In the order of Mutation.
constexpr auto kMutationNames = std::to_array<std::string_view>(
    {"", "no_wgmma_swizzle", "no_tma_swizzle", "both_swizzles_wrong", "offsets_swapped",
     "leading_offset_zero", "major_flag_ignored", "accumulator_order", "mbarrier_always_ready",
     "copy_wait_short", "wgmma_wait_short", "bulk_wait_short", "fma_drops_addend",
     "scale_rows_swapped", "scale_bytes_reversed", "multicast_to_self", "map_to_self"});

std::string Variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value ? value : otherwise;
}

template <typename Number>
void Override(const char* name, Number& number) {
  const std::string text = Variable(name);
  if (text.empty()) return;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0') {
    Fail(CUDA_ERROR_INVALID_VALUE, "%s=%s is not a number", name, text.c_str());
  }
}

Model ModelNamed(const std::string& name) {
  for (Model model : kModels) {
    if (name != Format("sm_%d", model.architecture)) continue;
    Override("GPUSIM_MULTIPROCESSORS", model.multiprocessors);
    Override("GPUSIM_CLOCK_KHZ", model.clock_khz);
    Override("GPUSIM_MEMORY", model.memory_bytes);
    return model;
  }
  Fail(CUDA_ERROR_INVALID_VALUE,
       "GPUSIM_DEVICES names '%s', not sm_70, sm_75, sm_80, sm_89, sm_90 or sm_120", name.c_str());
}

Settings ReadSettings() {
  Settings settings{.driver_version = CUDA_VERSION,
                    .fault_file = Variable("GPUSIM_FAULT_FILE"),
                    .hang_file = Variable("GPUSIM_HANG_FILE"),
                    .fault_ptx = Variable("GPUSIM_FAULT_PTX"),
                    .hang_ptx = Variable("GPUSIM_HANG_PTX"),
                    .counts_file = Variable("GPUSIM_COUNTS"),
                    .calls_file = Variable("GPUSIM_CALLS")};
  const std::string devices = Variable("GPUSIM_DEVICES", "sm_90");
  for (size_t begin = 0; begin < devices.size();) {
    const size_t end = std::min(devices.find(',', begin), devices.size());
    settings.devices.push_back(ModelNamed(devices.substr(begin, end - begin)));
    begin = end + 1;
  }
  Override("GPUSIM_DRIVER_VERSION", settings.driver_version);
  Override("GPUSIM_SEED", settings.seed);
  Override("GPUSIM_REGISTERS", settings.registers);
  Override("GPUSIM_WITHHELD_MEMORY", settings.withheld_bytes);
  Override("GPUSIM_FAULT_LAUNCH", settings.fault_launch);
  Override("GPUSIM_FAULT_DEVICE", settings.fault_device);
  Override("GPUSIM_UNFENCED_COPIES", settings.allows_unfenced_copies);
  Override("GPUSIM_GLOBAL_RACES", settings.allows_global_races);
  const std::string mutation = Variable("GPUSIM_MUTATION");
  const auto* found = std::ranges::find(kMutationNames, mutation);
  if (found == kMutationNames.end()) {
    Fail(CUDA_ERROR_INVALID_VALUE, "GPUSIM_MUTATION=%s is unknown", mutation.c_str());
  }
  settings.mutation = static_cast<Mutation>(found - kMutationNames.begin());
  return settings;
}

}  // namespace

const Settings& GetSettings() {
  static const Settings* const settings = new Settings(ReadSettings());
  return *settings;
}

}  // namespace gpusim
