// tilepool-server. docs/server.md is its manual.

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "server/device/cuda/worker_main.h"
#include "server/device/gpu/gpus.h"
#include "server/devices.h"
#include "server/logging.h"
#include "server/options.h"
#include "server/process.h"
#include "server/serving.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr int kBadUsage = 2;

std::optional<std::string> Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): one thread yet.
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

// Returns only if the test cannot run.
absl::Status RunSelfTest(const Options& options) {
  ASSIGN_OR_RETURN(const Devices devices, OpenDevices(options));
  ASSIGN_OR_RETURN(const bool passed, SelfTest(devices));
  std::quick_exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
}

int Main(absl::Span<const std::string_view> arguments) {
  ActAsCudaCompiler(arguments);
  ActAsGpuWorker(arguments);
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
  spdlog::error("{}", (options->self_test ? RunSelfTest(*options) : Serve(*options)).message());
  std::quick_exit(EXIT_FAILURE);  // OpenSSL's exit handler would race with gRPC's threads.
}

}  // namespace
}  // namespace tilepool

int main(int argc, char** argv) {
  return tilepool::Main(std::vector<std::string_view>(argv + 1, argv + argc));
}
