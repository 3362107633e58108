// tilepool-server. docs/server.md is its manual.

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "server/device/cpu/cpu_device.h"
#include "server/logging.h"
#include "server/machine_memory.h"
#include "server/options.h"
#include "server/pool/byte_size.h"
#include "server/pool/pool.h"
#include "server/process.h"
#include "server/rpc/server.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr std::string_view kVersion = "0.1.0";
constexpr int kBadUsage = 2;

std::string Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): one thread yet.
  return value != nullptr ? value : "";
}

absl::StatusOr<std::vector<std::unique_ptr<PooledDevice>>> OpenDevices(const Options& options) {
  if (options.choose_devices) spdlog::info("using the CPU, because this server drives no GPU");
  ASSIGN_OR_RETURN(std::unique_ptr<Device> cpu,
                   MakeCpuDevice({.threads = options.threads, .cache_dir = options.cache_dir}));
  const int64_t memory = options.memory.value_or(UsableMemory() / 4 * 3);
  spdlog::info("cpu: {}, with {} for tensors", cpu->description(), DescribeBytes(memory));
  spdlog::info("kernels are cached in {}",
               options.cache_dir.empty() ? "memory only" : options.cache_dir.string());
  std::vector<std::unique_ptr<PooledDevice>> devices;
  devices.push_back(std::make_unique<PooledDevice>(std::move(cpu), memory));
  return devices;
}

// Returns only if the server cannot start.
absl::Status Serve(const Options& options) {
  ASSIGN_OR_RETURN(auto devices, OpenDevices(options));
  Pool pool(std::move(devices));
  ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Server::Start(pool, options.listen));
  spdlog::info("tilepool-server {} is listening on {}", kVersion, server->address().ToString());
  spdlog::info("stopping: {}", WaitForStop(options.lifeline));
  server.reset();
  // The pool holds nothing that must be saved, and destroying it would wait for its compilers.
  std::quick_exit(EXIT_SUCCESS);
}

int Main(absl::Span<const std::string_view> arguments) {
  const absl::StatusOr<Options> options = ParseOptions(arguments, Variable);
  if (!options.ok()) {
    absl::FPrintF(stderr, "tilepool-server: %s\n", options.status().message());
    return kBadUsage;
  }
  if (options->help || options->version) {
    absl::PrintF("%s", options->help ? Usage() : absl::StrFormat("tilepool-server %s\n", kVersion));
    return EXIT_SUCCESS;
  }
  PrepareProcess();
  StartLogging(options->log_format);
  spdlog::error("{}", Serve(*options).message());
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace tilepool

int main(int argc, char** argv) {
  return tilepool::Main(std::vector<std::string_view>(argv + 1, argv + argc));
}
