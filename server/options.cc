#include "server/options.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "server/resources/byte_size.h"
#include "server/storage/file_name.h"

namespace tilepool {
namespace {

constexpr int kMostThreads = 1024;

absl::Status Expect(bool holds, std::string_view what, std::string_view value) {
  return holds ? absl::OkStatus() : Invalid("expected %s, not \"%s\"", what, value);
}

absl::Status SetListen(std::string_view value, Options& options) {
  ASSIGN_OR_RETURN(options.listen, Address::Parse(value));
  return absl::OkStatus();
}

absl::Status SetDevices(std::string_view value, Options& options) {
  if (value == "auto") return absl::OkStatus();
  for (const std::string_view part : absl::StrSplit(value, ',')) {
    std::string_view word = absl::StripAsciiWhitespace(part);
    DeviceName name;
    if (int gpu = 0;
        absl::ConsumePrefix(&word, "cuda:") && absl::SimpleAtoi(word, &gpu) && gpu >= 0) {
      name.gpu = gpu;
    }
    RETURN_IF_ERROR(Expect(name.gpu || absl::StripAsciiWhitespace(part) == "cpu",
                           "auto, or a list such as cuda:0,cuda:1,cpu", value));
    RETURN_IF_ERROR(
        Expect(std::ranges::count(options.devices, name) == 0, "each device once", value));
    options.devices.push_back(name);
  }
  return absl::OkStatus();
}

absl::Status SetThreads(std::string_view value, Options& options) {
  int& threads = options.threads;
  return Expect(absl::SimpleAtoi(value, &threads) && threads >= 0 && threads <= kMostThreads,
                absl::StrCat("a number from 0 to ", kMostThreads), value);
}

absl::Status SetMemory(std::string_view value, Options& options) {
  options.memory = ParseBytes(value);
  return Expect(options.memory > 0, "a size such as 512MiB or 20GB", value);
}

absl::Status SetCacheDir(std::string_view value, Options& options) {
  options.cache_dir = value;
  return absl::OkStatus();
}

absl::Status SetDataDir(std::string_view value, Options& options) {
  options.data_dir = value.empty() ? std::nullopt : std::optional(std::filesystem::absolute(value));
  return absl::OkStatus();
}

// An empty value, as from a variable that a script forgot to set, must not turn a safeguard off.
template <std::filesystem::path Options::* kField>
absl::Status SetFile(std::string_view value, Options& options) {
  options.*kField = value;
  return Expect(!value.empty(), "a file's path", value);
}

template <std::optional<Address> Options::* kField>
absl::Status SetPort(std::string_view value, Options& options) {
  ASSIGN_OR_RETURN(const Address address, Address::Parse(value));
  options.*kField = address;
  return Expect(address.path.empty(), "HOST:PORT", value);
}

absl::Status SetDrain(std::string_view value, Options& options) {
  double seconds = 0;
  RETURN_IF_ERROR(Expect(absl::SimpleAtod(value, &seconds) && seconds >= 0 && seconds <= 86400,
                         "a number of seconds from 0 to 86400", value));
  options.drain = std::chrono::duration<double>(seconds);
  return absl::OkStatus();
}

absl::Status SetLease(std::string_view value, Options& options) {
  double seconds = 0;
  RETURN_IF_ERROR(Expect(absl::SimpleAtod(value, &seconds) && seconds >= 0 && seconds <= 1e8,
                         "a number of seconds from 0 to 100000000", value));
  options.lease = std::chrono::duration<double>(seconds);
  return absl::OkStatus();
}

absl::Status SetLogFormat(std::string_view value, Options& options) {
  options.log_format = value == "json" ? LogFormat::kJson : LogFormat::kText;
  return Expect(value == "text" || value == "json", "text or json", value);
}

template <bool Options::* kField>
absl::Status SetSwitch(std::string_view value, Options& options) {
  return Expect(absl::SimpleAtob(value, &(options.*kField)), "true or false", value);
}

struct Flag {
  std::string_view name;
  std::string_view placeholder;  // Empty for a switch.
  std::string_view help;
  absl::Status (*set)(std::string_view value, Options& options);
};

// NOLINTBEGIN(modernize-use-designated-initializers): a table reads better without.
constexpr auto kFlags = std::to_array<Flag>({
    {"listen", "ADDRESS", "HOST:PORT or unix:PATH (default 127.0.0.1:50051)", SetListen},
    {"insecure", "", "let anyone in without --teams, and listen beyond loopback without TLS",
     SetSwitch<&Options::insecure>},
    {"devices", "DEVICES", "such as cuda:0,cuda:1 or cpu (default auto: every GPU, else the CPU)",
     SetDevices},
    {"threads", "COUNT", "threads for CPU kernels (default 0, for every usable core)", SetThreads},
    {"memory", "SIZE", "limit for tensors on each device, such as 20GiB (default most of it)",
     SetMemory},
    {"cache_dir", "PATH", "for compiled kernels (default ~/.cache/tilepool/kernels)", SetCacheDir},
    {"data_dir", "PATH",
     "for named tensors (default under ~/.local/share/tilepool; empty for none)", SetDataDir},
    {"teams", "FILE", "the teams, their tokens and their shares; read again when it changes",
     SetFile<&Options::teams>},
    {"tls_cert", "FILE", "the server's certificate chain, as PEM; read again when it changes",
     SetFile<&Options::tls_cert>},
    {"tls_key", "FILE", "its private key, as PEM", SetFile<&Options::tls_key>},
    {"tls_client_ca", "FILE", "admit only clients whose certificates this authority signed",
     SetFile<&Options::tls_client_ca>},
    {"metrics_listen", "ADDRESS", "HOST:PORT for Prometheus (default none)",
     SetPort<&Options::metrics_listen>},
    {"health_listen", "ADDRESS", "HOST:PORT for gRPC health without TLS (default none)",
     SetPort<&Options::health_listen>},
    {"drain_seconds", "SECONDS", "how long SIGTERM waits for requests (default 25)", SetDrain},
    {"lease_seconds", "SECONDS", "how long a lost client's tensors are kept (default 3600)",
     SetLease},
    {"log_format", "FORMAT", "text or json (default text)", SetLogFormat},
    {"self_test", "", "check every GPU's fast leaves against the plain one, and exit",
     SetSwitch<&Options::self_test>},
    {"version", "", "print the version and exit", SetSwitch<&Options::version>},
});
// NOLINTEND(modernize-use-designated-initializers)

// A private server is its client's alone, whatever variables were set for a shared one.
constexpr auto kFlagsOfSharedServers = std::to_array<std::string_view>(
    {"insecure", "teams", "tls_cert", "tls_key", "tls_client_ca", "metrics_listen", "health_listen",
     "drain_seconds", "lease_seconds", "data_dir"});

// The value of each flag that is given, by name.
absl::StatusOr<std::map<std::string_view, std::string_view>> Split(
    absl::Span<const std::string_view> arguments) {
  std::map<std::string_view, std::string_view> values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    std::string_view name = arguments[i].substr(0, equals);
    const bool has_dashes = absl::ConsumePrefix(&name, "--");
    const auto* flag = std::ranges::find(kFlags, name, &Flag::name);
    if (!has_dashes || flag == kFlags.end())
      return Invalid("there is no flag %s: see --help", arguments[i]);
    if (equals != std::string_view::npos) {
      values[name] = arguments[i].substr(equals + 1);
    } else if (flag->placeholder.empty()) {
      values[name] = "true";
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with("--")) {
      values[name] = arguments[++i];
    } else {
      return Invalid("--%s needs a value", name);
    }
  }
  return values;
}

// tilepool's folder in one of the XDG base directories, or empty if there is no home folder.
std::filesystem::path BaseFolder(Environment environment, const char* variable,
                                 const char* in_home) {
  std::filesystem::path base = environment(variable).value_or("");
  if (!base.is_absolute()) base = std::filesystem::path(environment("HOME").value_or("")) / in_home;
  return base.is_absolute() ? base / "tilepool" : "";
}

std::filesystem::path DefaultCacheDir(Environment environment) {
  const std::filesystem::path base = BaseFolder(environment, "XDG_CACHE_HOME", ".cache");
  return base.empty() ? base : base / "kernels";
}

// A server that comes back at the same address finds the same tensors.
std::optional<std::filesystem::path> DefaultDataDir(const Address& address,
                                                    Environment environment) {
  if (address.path.empty() && address.port == 0) return std::nullopt;
  std::filesystem::path base = BaseFolder(environment, "XDG_DATA_HOME", ".local/share");
  if (base.empty()) return base;
  if (!address.path.empty()) {
    const std::string path = std::filesystem::absolute(address.path).lexically_normal();
    return base / absl::StrCat("unix-", KeyOf(path));
  }
  std::string name = absl::StrCat(address.host, "-", address.port);
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
  return base / name;
}

void ReadInternalVariables(Environment environment, Options& options) {
  const auto value = [&](const char* name) { return environment(name).value_or(""); };
  options.load_ptx = value("TILEPOOL_LOAD_PTX") == "1";
  options.nvrtc = value("TILEPOOL_INTERNAL_NVRTC");
  if (const std::string leaves = value("TILEPOOL_INTERNAL_LEAVES"); !leaves.empty()) {
    options.trusted_leaves = std::vector<std::string>(absl::StrSplit(leaves, ','));
  }
  if (int64_t cycles = 0; absl::SimpleAtoi(value("TILEPOOL_INTERNAL_SPIN_CYCLES"), &cycles)) {
    options.spin_cycles = cycles;
  }
  if (int lifeline = 0; absl::SimpleAtoi(value("TILEPOOL_INTERNAL_LIFELINE_FD"), &lifeline)) {
    options.lifeline = lifeline;
  }
  if (int silence = 0; absl::SimpleAtoi(value("TILEPOOL_INTERNAL_SILENCE_MS"), &silence)) {
    options.longest_silence = std::chrono::milliseconds(silence);
  }
  if (int slice = 0; absl::SimpleAtoi(value("TILEPOOL_INTERNAL_SLICE_MS"), &slice)) {
    options.slice = std::chrono::milliseconds(slice);
  }
}

absl::Status CheckSafeguards(const Options& options) {
  const bool has_tls = !options.tls_cert.empty();
  if (has_tls == options.tls_key.empty()) return Invalid("--tls_cert and --tls_key go together");
  if (!has_tls && !options.tls_client_ca.empty()) {
    return Invalid("--tls_client_ca needs --tls_cert and --tls_key");
  }
  if (options.listen.IsLocal() || options.insecure) return absl::OkStatus();
  if (options.teams.empty()) {
    return Invalid(
        "with no --teams, %s is open to all who can connect: pass --insecure to accept that",
        options.listen.ToString());
  }
  if (has_tls) return absl::OkStatus();
  return Invalid(
      "with no --tls_cert, tokens would reach %s in the clear: pass --insecure to accept that",
      options.listen.ToString());
}

}  // namespace

absl::StatusOr<Options> ParseOptions(absl::Span<const std::string_view> arguments,
                                     Environment environment) {
  const auto is_help = [](std::string_view argument) {
    return argument == "--help" || argument == "-h";
  };
  if (std::ranges::any_of(arguments, is_help)) return Options{.help = true};

  ASSIGN_OR_RETURN(const auto given, Split(arguments));
  Options options{.cache_dir = DefaultCacheDir(environment)};
  ReadInternalVariables(environment, options);
  bool has_data_dir = options.lifeline.has_value();
  for (const Flag& flag : kFlags) {
    if (options.lifeline && std::ranges::count(kFlagsOfSharedServers, flag.name) > 0) continue;
    const std::string variable = "TILEPOOL_" + absl::AsciiStrToUpper(flag.name);
    const bool is_given = given.contains(flag.name);
    const std::optional<std::string> value =
        is_given ? std::string(given.at(flag.name)) : environment(variable);
    if (!value) continue;
    has_data_dir |= flag.name == "data_dir";
    if (const absl::Status status = flag.set(*value, options); !status.ok()) {
      return Invalid("%s: %s%s", is_given ? absl::StrCat("--", flag.name) : variable,
                     status.message(),
                     !is_given && value->empty() ? ". For the default, unset the variable" : "");
    }
  }
  if (options.lifeline) {
    options.drain = {};
    options.lease = std::nullopt;
    options.longest_silence = std::nullopt;
  }
  if (!has_data_dir) options.data_dir = DefaultDataDir(options.listen, environment);
  RETURN_IF_ERROR(CheckSafeguards(options));
  return options;
}

std::string Usage() {
  std::string text = "usage: tilepool-server [FLAGS]\n\n";
  for (const Flag& flag : kFlags) {
    const std::string_view equals = flag.placeholder.empty() ? "" : "=";
    absl::StrAppendFormat(&text, "  --%-23s %s\n",
                          absl::StrCat(flag.name, equals, flag.placeholder), flag.help);
  }
  return text + "\nEach flag may also come from a variable, such as TILEPOOL_CACHE_DIR.\n";
}

}  // namespace tilepool
