// What the tests of the C++ client share.

#ifndef TESTS_CPP_CLIENT_FIXTURE_H_
#define TESTS_CPP_CLIENT_FIXTURE_H_

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "client/cpp/pool.h"
#include "gtest/gtest.h"

namespace tilepool::client {

// Gives each test a private server: the binary that Bazel built, with a cache that they all share.
class ClientTest : public testing::Test {
 protected:
  void SetUp() override {
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment between tests.
    static const std::string path =
        std::filesystem::absolute("server").native() + ":" + std::getenv("PATH");
    setenv("PATH", path.c_str(), 1);
    setenv("TILEPOOL_CACHE_DIR", (testing::TempDir() + "kernels").c_str(), 1);
    setenv("TILEPOOL_DEVICES", "cpu", 1);
    // NOLINTEND(concurrency-mt-unsafe)
    pool_ = Pool::Connect();
    ASSERT_TRUE(pool_.ok()) << pool_.status();
  }

  [[nodiscard]] const Pool& pool() const { return *pool_; }

 private:
  absl::StatusOr<Pool> pool_;
};

// 0, 1, 2 and so on.
template <typename T = float>
Array Counting(Shape shape) {
  std::vector<T> values(std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), T{0});
  return Array::Of(std::move(shape), std::move(values));
}

inline Array Floats(Shape shape, std::vector<float> values) {
  return Array::Of(std::move(shape), std::move(values));
}

// The elements of an array, a tensor or a result. An error throws, which fails the test.
template <typename T = float>
std::vector<T> Elements(const absl::StatusOr<Value>& value) {
  const auto* tensor = std::get_if<Tensor>(&value.value());
  const Array array = tensor != nullptr ? tensor->Download().value() : std::get<Array>(*value);
  const std::span<const T> values = array.Values<T>().value();
  return {values.begin(), values.end()};
}

inline testing::AssertionResult Fails(const absl::Status& status, absl::StatusCode code,
                                      std::string_view words) {
  if (status.code() == code && absl::StrContains(status.message(), words)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status;
}

template <typename T>
testing::AssertionResult IsInvalid(const absl::StatusOr<T>& result, std::string_view words) {
  return Fails(result.status(), absl::StatusCode::kInvalidArgument, words);
}

}  // namespace tilepool::client

#endif  // TESTS_CPP_CLIENT_FIXTURE_H_
