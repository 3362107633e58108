// What goes into a request, and what comes out.

#ifndef CLIENT_CPP_REQUEST_H_
#define CLIENT_CPP_REQUEST_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "client/cpp/array.h"
#include "client/cpp/future.h"
#include "client/cpp/partitioning.h"
#include "client/cpp/tensor.h"

namespace tilepool::client {

// A uint64_t among the inputs. Narrower integers would be ambiguous if that were an alternative.
struct Unsigned {
  template <std::unsigned_integral T>
    requires(sizeof(T) == sizeof(uint64_t))
  Unsigned(T number) : value(number) {}  // NOLINT(google-explicit-constructor)

  uint64_t value;
};

// By name: {{"x", array}, {"w", tensor}, {"alpha", 0.5}}.
using Input = std::variant<Array, Tensor, double, int64_t, bool, Unsigned, Future, Promise>;
using Inputs = std::vector<std::pair<std::string, Input>>;

// Is told the fraction that is done, on the calling thread.
using Progress = std::function<void(double)>;

struct ConnectOptions {
  std::optional<std::string> token;  // By default, TILEPOOL_TOKEN.
  // PEM files. Any of them turns TLS on.
  std::string ca;
  std::string cert;
  std::string key;
  // Lets the token go beyond loopback without TLS. By default, TILEPOOL_PLAINTEXT_TOKEN.
  std::optional<bool> plaintext_token;
};

struct RunOptions {
  Space space;
  std::optional<Partitioning> partitioning;           // For the last statement's main kernel.
  std::map<std::string, Partitioning> partitionings;  // By result name.
  std::vector<std::string> outputs;                   // By default, the last statement's result.
  bool keep = false;                                  // Leaves every result on the server,
  std::vector<std::string> keep_only;                 // or these.
  std::string device;
  bool tf32 = false;
  absl::Duration timeout = absl::InfiniteDuration();
  Progress progress;
};

struct PutOptions {
  // Makes the tensor the team's until it is freed, in place of any other of that name.
  std::string name;
  Tiles tiles;
  std::string device;
  Progress progress;
  bool read_only = false;  // A formula that writes it, or a view of it, is refused.
};

struct LoadOptions {
  // With one, each tensor is named by it and then its key, and is read-only.
  std::optional<std::string> prefix;
  std::string device;
  Progress progress;
};

// A finished box of a result.
struct Block {
  std::string name;
  std::vector<int64_t> origin;
  Array array;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_REQUEST_H_
