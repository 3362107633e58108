// Runs a matrix product with a bias and a ReLU as one kernel, prints its plan, and checks it.
//
// usage: fused_matmul [ADDRESS]

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tilepool/pool.h"

namespace {

namespace tp = tilepool::client;

constexpr std::string_view kFormula = "c[m, n] = relu(sum(a[m, k] * b[k, n], k) + bias[n])";
constexpr int64_t kRows = 200;
constexpr int64_t kColumns = 300;
constexpr int64_t kDepth = 400;

std::vector<float> Waves(int64_t count, double step) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(std::sin(step * static_cast<double>(i)));
  }
  return values;
}

absl::Status FusedMatmul(std::string_view address) {
  const absl::StatusOr<tp::Pool> pool = tp::Pool::Connect(address);
  if (!pool.ok()) return pool.status();

  const std::vector<float> a = Waves(kRows * kDepth, 0.7);
  const std::vector<float> b = Waves(kDepth * kColumns, 1.3);
  const std::vector<float> bias = Waves(kColumns, 2.1);
  // The weights stay on the server, and the rest travels with the request.
  const absl::StatusOr<tp::Tensor> weights = pool->Put(tp::Array::Of({kDepth, kColumns}, b));
  if (!weights.ok()) return weights.status();
  const tp::Inputs inputs = {{"a", tp::Array::Of({kRows, kDepth}, a)},
                             {"b", *weights},
                             {"bias", tp::Array::Of({kColumns}, bias)}};

  const absl::StatusOr<tp::Plan> plan = pool->Explain(kFormula, inputs);
  if (!plan.ok()) return plan.status();
  std::cout << kFormula << "\n" << tp::ToString(*plan) << "\n";

  const absl::StatusOr<tp::Value> result = pool->Run(kFormula, inputs);
  if (!result.ok()) return result.status();
  const auto c = std::get<tp::Array>(*result).Values<float>();
  if (!c.ok()) return c.status();

  double largest = 0;
  for (int64_t m = 0; m < kRows; ++m) {
    for (int64_t n = 0; n < kColumns; ++n) {
      double sum = bias[n];
      for (int64_t k = 0; k < kDepth; ++k) sum += a[(m * kDepth) + k] * b[(k * kColumns) + n];
      const double error = std::abs((*c)[(m * kColumns) + n] - std::max(sum, 0.0));
      if (std::isnan(error) || error > 1e-3) {
        return absl::InternalError(absl::StrCat("c[", m, ", ", n, "] is off by ", error));
      }
      largest = std::max(largest, error);
    }
  }
  std::cout << "largest error: " << largest << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the result is not kept.
  const absl::Status status = FusedMatmul(argc > 1 ? argv[1] : "");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
