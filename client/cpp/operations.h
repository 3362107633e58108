// Familiar operations. Each only writes a formula, and runs it.

#ifndef CLIENT_CPP_OPERATIONS_H_
#define CLIENT_CPP_OPERATIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/pool.h"

namespace tilepool::client {

// Holds any double and any int64_t exactly.
using Bound = long double;  // NOLINT(google-runtime-float)

// Recipes: tensors that are made on the device.
absl::StatusOr<Tensor> Zeros(const Pool& pool, const Shape& shape, Dtype dtype = Dtype::kF32,
                             std::string_view device = {});
// 0, 1, 2 and so on, in row-major order.
absl::StatusOr<Tensor> Arange(const Pool& pool, const Shape& shape, Dtype dtype = Dtype::kF32,
                              std::string_view device = {});
// Random values of `dtype` from [low, high), which are the same on every device.
absl::StatusOr<Tensor> Uniform(const Pool& pool, const Shape& shape, int64_t seed = 0,
                               Bound low = 0, Bound high = 1, Dtype dtype = Dtype::kF32,
                               std::string_view device = {});

// As in RunOptions.
struct CallOptions {
  bool keep = false;
  std::string device;
  absl::Duration timeout = absl::InfiniteDuration();
};

// As in NumPy, result types included.
absl::StatusOr<Value> Matmul(const Pool& pool, const Value& a, const Value& b,
                             const CallOptions& options = {});
absl::StatusOr<Value> Einsum(const Pool& pool, std::string_view spec,
                             const std::vector<Value>& operands, const CallOptions& options = {});

// Einsum's other form, in which numbers from 0 label an operand's dimensions.
using Sublist = std::vector<int>;
inline constexpr int kEllipsis = -1;
absl::StatusOr<Value> EinsumOfSublists(const Pool& pool,
                                       const std::vector<std::pair<Value, Sublist>>& operands,
                                       const std::optional<Sublist>& output = std::nullopt,
                                       const CallOptions& options = {});

absl::StatusOr<Value> Softmax(const Pool& pool, const Value& x, int axis = -1,
                              const CallOptions& options = {});

// A list has one value for all dimensions of the window, or one for each.
struct ConvOptions {
  std::optional<Value> bias;
  std::vector<int64_t> stride = {1};
  std::vector<int64_t> padding = {0};
  bool same = false;  // Pads, in place of `padding`, so that the result is the input's size.
  std::vector<int64_t> dilation = {1};
  int64_t groups = 1;
};

// As PyTorch's conv1d, conv2d or conv3d, by the rank of `w`.
absl::StatusOr<Value> Conv(const Pool& pool, const Value& x, const Value& w,
                           const ConvOptions& conv = {}, const CallOptions& options = {});

struct AttentionOptions {
  std::optional<Value> mask;    // A bool one says which keys count; a float one adds to scores.
  bool causal = false;          // Aligns the last query with the last key.
  std::optional<double> scale;  // By default, 1 / sqrt(features).
};

// Over [..., heads, rows, features]. `k` and `v` may have fewer heads than `q`.
absl::StatusOr<Value> Attention(const Pool& pool, const Value& q, const Value& k, const Value& v,
                                const AttentionOptions& attention = {},
                                const CallOptions& options = {});

}  // namespace tilepool::client

#endif  // CLIENT_CPP_OPERATIONS_H_
