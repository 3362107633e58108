#include "server/devices.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <future>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "kernels/jit/disk_cache.h"
#include "server/device/cpu/cpu_device.h"
#include "server/device/gpu/gpus.h"
#include "server/machine_memory.h"
#include "server/resources/byte_size.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

void Add(std::unique_ptr<Device> device, int64_t memory, const Options& options, Devices& devices) {
  spdlog::info("{}: {}, with {} for tensors", device->target().name, device->description(),
               DescribeBytes(memory));
  devices.push_back(std::make_unique<PooledDevice>(std::move(device), memory, options.cache_dir));
  if (options.slice) devices.back()->scheduler().set_slice(*options.slice);
}

absl::Status AddCpu(const Options& options, Devices& devices) {
  ASSIGN_OR_RETURN(std::unique_ptr<Device> cpu,
                   MakeCpuDevice({.threads = options.threads, .cache_dir = options.cache_dir}));
  Add(std::move(cpu), options.memory.value_or(UsableMemory() / 4 * 3), options, devices);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Gpus>> FindGpus(const Options& options, int first) {
  GpuOptions wanted{.cache_dir = options.cache_dir,
                    .loads_ptx = options.load_ptx,
                    .nvrtc = options.nvrtc,
                    .trusted_leaves = options.trusted_leaves,
                    .spin_cycles = options.spin_cycles};
  if (options.slice) wanted.patience += *options.slice;
  return Gpus::Find(std::move(wanted), first);
}

absl::Status CannotUse(int ordinal, const absl::Status& cause) {
  return {cause.code(), absl::StrCat("cannot use cuda:", ordinal, ": ", cause.message())};
}

// By ordinal. Each takes about a second, so they open at the same time.
using Openings = std::map<int, std::future<absl::StatusOr<Gpus::Opened>>>;

void BeginOpening(Gpus& gpus, int ordinal, Openings& openings) {
  openings[ordinal] = std::async(std::launch::async, &Gpus::Open, &gpus, ordinal);
}

absl::Status AddGpu(const Options& options, Openings& openings, int ordinal, Devices& devices) {
  absl::StatusOr<Gpus::Opened> gpu = openings[ordinal].get();
  if (!gpu.ok()) return CannotUse(ordinal, gpu.status());
  Add(std::move(gpu->device), std::min(gpu->capacity, options.memory.value_or(gpu->capacity)),
      options, devices);
  return absl::OkStatus();
}

absl::Status AddChosen(const Options& options, Devices& devices) {
  const absl::StatusOr<std::unique_ptr<Gpus>> gpus = FindGpus(options, 0);
  if (!gpus.ok()) {
    spdlog::info("using the CPU, because {}", gpus.status().message());
    return AddCpu(options, devices);
  }
  Openings openings;
  for (int ordinal = 0; ordinal < (*gpus)->count(); ++ordinal)
    BeginOpening(**gpus, ordinal, openings);
  for (int ordinal = 0; ordinal < (*gpus)->count(); ++ordinal) {
    const absl::Status status = AddGpu(options, openings, ordinal, devices);
    if (!status.ok()) spdlog::warn("{}", status.message());
  }
  if (!devices.empty()) return absl::OkStatus();
  spdlog::info("using the CPU, because no GPU can be used");
  return AddCpu(options, devices);
}

absl::Status AddNamed(const Options& options, Devices& devices) {
  absl::StatusOr<std::unique_ptr<Gpus>> gpus;
  Openings openings;
  for (const DeviceName& name : options.devices) {
    if (!name.gpu) continue;
    if (!gpus.ok()) gpus = FindGpus(options, *name.gpu);
    if (!gpus.ok()) return CannotUse(*name.gpu, gpus.status());
    BeginOpening(**gpus, *name.gpu, openings);
  }
  for (const DeviceName& name : options.devices) {
    RETURN_IF_ERROR(name.gpu ? AddGpu(options, openings, *name.gpu, devices)
                             : AddCpu(options, devices));
  }
  return absl::OkStatus();
}

// Empty, for memory only, if the folder will not do.
std::filesystem::path UsableCacheDir(const std::filesystem::path& folder) {
  const absl::Status status = folder.empty() ? absl::OkStatus() : DiskCache::Prepare(folder);
  if (status.ok()) return folder;
  spdlog::warn(
      "{} cannot be the kernel cache: {}. Give --cache_dir a folder that only this user can write "
      "to, or a path where the server can make one",
      folder.string(), status.message());
  return {};
}

}  // namespace

absl::StatusOr<Devices> OpenDevices(Options options) {
  options.cache_dir = UsableCacheDir(options.cache_dir);
  Devices devices;
  RETURN_IF_ERROR(options.devices.empty() ? AddChosen(options, devices)
                                          : AddNamed(options, devices));
  spdlog::info("kernels are cached in {}",
               options.cache_dir.empty() ? "memory only" : options.cache_dir.string());
  return devices;
}

absl::StatusOr<bool> SelfTest(const Devices& devices) {
  int count = 0;
  int failures = 0;
  for (const std::unique_ptr<PooledDevice>& device : devices) {
    ASSIGN_OR_RETURN(const std::vector<LeafCheck> checks, device->device().SelfTest());
    for (const LeafCheck& check : checks) {
      ++count;
      failures += check.failure.empty() ? 0 : 1;
      absl::PrintF("%s %s %s: %s\n", device->name(), NameOf(check.leaf), check.type,
                   check.failure.empty() ? "ok" : absl::StrCat("FAILED: ", check.failure));
    }
    std::fflush(stdout);
  }
  if (count == 0) return absl::FailedPreconditionError("there is no GPU to test");
  return failures == 0;
}

}  // namespace tilepool
