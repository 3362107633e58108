// The server's flags.

#ifndef SERVER_OPTIONS_H_
#define SERVER_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/logging.h"
#include "server/net/address.h"

namespace tilepool {

struct DeviceName {
  std::optional<int> gpu;  // The N of cuda:N. The CPU has none.

  bool operator==(const DeviceName&) const = default;
};

struct Options {
  Address listen{.host = "127.0.0.1", .port = 50051};
  std::vector<DeviceName> devices;  // Empty for auto.
  int threads = 0;                  // 0 for every usable core.
  std::optional<int64_t> memory;    // When absent, a share of each device's.
  std::filesystem::path cache_dir;
  // When absent, nothing is stored. It is empty if there is no home folder for the default.
  std::optional<std::filesystem::path> data_dir;
  std::filesystem::path teams;
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;
  std::filesystem::path tls_client_ca;
  std::optional<Address> metrics_listen;
  std::optional<Address> health_listen;
  std::chrono::duration<double> drain{25};
  std::optional<std::chrono::duration<double>> lease{3600};  // A private server has none.
  LogFormat log_format = LogFormat::kText;
  bool insecure = false;
  bool self_test = false;
  bool version = false;
  bool help = false;

  // The rest have variables but no flags. GpuOptions explains these four.
  bool load_ptx = false;
  std::filesystem::path nvrtc;
  std::optional<std::vector<std::string>> trusted_leaves;
  int64_t spin_cycles = 0;
  // A pipe from the client that started this server as its own.
  std::optional<int> lifeline;
  // Set by tests, which cannot wait a minute. A private server has none.
  std::optional<std::chrono::milliseconds> longest_silence = std::chrono::minutes(1);
  std::optional<std::chrono::milliseconds> slice;  // For the benchmark of what slicing costs.
};

// Gives a variable's value, if it is set.
using Environment = absl::FunctionRef<std::optional<std::string>(const std::string& name)>;

// `arguments` leave out the program's name. A flag overrides its variable, TILEPOOL_<NAME>, and
// an empty variable is an empty flag.
absl::StatusOr<Options> ParseOptions(absl::Span<const std::string_view> arguments,
                                     Environment environment);

std::string Usage();

}  // namespace tilepool

#endif  // SERVER_OPTIONS_H_
