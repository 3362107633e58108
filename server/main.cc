// tilepool-server. docs/server.md is its manual.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "server/device/cuda/cuda_device.h"
#include "server/devices.h"
#include "server/logging.h"
#include "server/options.h"
#include "server/pool/pool.h"
#include "server/process.h"
#include "server/rpc/server.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr std::string_view kVersion = "0.1.0";
constexpr int kBadUsage = 2;
constexpr std::chrono::seconds kTimeToTellOfFault(1);
constexpr std::chrono::seconds kMostTimeAfterFault(5);

std::string Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): one thread yet.
  return value != nullptr ? value : "";
}

// Returns only if the server cannot start. Otherwise it exits without destroying the devices, which
// hold nothing that must be saved, and would wait for their compilers.
absl::Status Serve(const Options& options) {
  ASSIGN_OR_RETURN(Devices devices, OpenDevices(options));
  if (options.self_test) {
    ASSIGN_OR_RETURN(const bool passed, SelfTest(devices));
    std::quick_exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  Pool pool(std::move(devices));
  ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Server::Start(pool, options.listen));
  spdlog::info("tilepool-server {} is listening on {}", kVersion, server->address().ToString());
  const Stop stop = WaitForStop(options.lifeline);
  if (stop.is_fault) {
    const std::string reason = "a GPU has failed, and the server must restart: " + stop.reason;
    spdlog::error("{}", reason);
    server->Fail(reason);
    // A call may be stuck in the driver, so the exit does not depend on them all ending.
    std::thread([] {
      std::this_thread::sleep_for(kMostTimeAfterFault);
      std::quick_exit(EXIT_FAILURE);
    }).detach();
    std::this_thread::sleep_for(kTimeToTellOfFault);
  } else {
    spdlog::info("stopping: {}", stop.reason);
  }
  server.reset();
  std::quick_exit(stop.is_fault ? EXIT_FAILURE : EXIT_SUCCESS);
}

int Main(absl::Span<const std::string_view> arguments) {
  ActAsCudaCompiler(arguments);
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
