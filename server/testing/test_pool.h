// A pool on the real CPU device, for tests.

#ifndef SERVER_TESTING_TEST_POOL_H_
#define SERVER_TESTING_TEST_POOL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/device/cpu/cpu_device.h"
#include "server/teams/pool.h"

#define EXPECT_OK(result) EXPECT_EQ(StatusOf(result), absl::OkStatus())
#define ASSERT_OK(result) ASSERT_EQ(StatusOf(result), absl::OkStatus())

namespace tilepool {

inline absl::Status Wanted() { return absl::OkStatus(); }
inline absl::Status Unwanted() { return absl::CancelledError(); }

inline absl::Status StatusOf(absl::Status status) { return status; }

template <typename Value>
absl::Status StatusOf(const absl::StatusOr<Value>& result) {
  return result.status();
}

// Matches a Status or StatusOr that has `code`, and `text` in its message.
inline auto Fails(absl::StatusCode code, const std::string& text = "") {
  return testing::ResultOf(
      [](const auto& result) { return StatusOf(result); },
      testing::AllOf(testing::Property(&absl::Status::code, code),
                     testing::Property(&absl::Status::message, testing::HasSubstr(text))));
}

inline auto IsInvalid(const std::string& text) {
  return Fails(absl::StatusCode::kInvalidArgument, text);
}

inline std::string Floats(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

// Gives `tensor` a name on a team that stores nothing, and returns a handle that came with that.
inline absl::StatusOr<std::string> AddNamed(Team& team, const Tensor& tensor,
                                            std::string_view session, std::string_view name) {
  ASSIGN_OR_RETURN(Naming naming, team.names().Begin(name, tensor));
  ASSIGN_OR_RETURN(const Names::Named named, team.names().Put(std::move(naming), tensor));
  return team.tensors().Add(Resident(named), session, named->version());
}

class PoolTest : public testing::Test {
 protected:
  static constexpr int64_t kMemoryLimit = int64_t{64} << 20;

  Allotment& allotment() { return *team_.allotments().front(); }
  int64_t memory_used() { return allotment().memory().used(); }
  int64_t compilations() { return allotment().programs().kernels().compilations; }

  Tensor Make(Dtype dtype, const Sizes& shape, std::vector<Sizes> tiles = {}) {
    const Layout layout = Layout::Tiled(shape, std::move(tiles)).value();
    return MakeTensor(allotment(), {.dtype = dtype, .layout = layout}, Wanted).value();
  }

  Tensor Put(Dtype dtype, const Sizes& shape, std::string_view bytes,
             std::vector<Sizes> tiles = {}) {
    Tensor tensor = Make(dtype, shape, std::move(tiles));
    TensorWriter writer(tensor, "test data");
    EXPECT_OK(writer.Append(bytes, Wanted));
    EXPECT_OK(writer.Finish());
    return tensor;
  }

  // Returns the handle of a new f32 vector.
  std::string AddVector(const std::vector<float>& values) {
    return team_.tensors().Add(Put(Dtype::kF32, {std::ssize(values)}, Floats(values)), "").value();
  }

  static std::string Read(Team& team, const Tensor& tensor) {
    std::string all;
    const auto append = [&](const absl::Cord& bytes) {
      all += std::string(bytes);
      return absl::OkStatus();
    };
    EXPECT_OK(team.Read(tensor, append, Wanted));
    return all;
  }

  std::string Read(const Tensor& tensor) { return Read(team_, tensor); }
  std::string Read(std::string_view handle) {
    return Read(team_.tensors().Load(handle, Wanted).value());
  }

  Pool pool_{OneCpu()};
  Team& team_ = *pool_.open_team();

  static std::vector<std::unique_ptr<PooledDevice>> OneCpu() {
    std::vector<std::unique_ptr<PooledDevice>> devices;
    devices.push_back(
        std::make_unique<PooledDevice>(MakeCpuDevice({.threads = 2}).value(), kMemoryLimit));
    return devices;
  }
};

}  // namespace tilepool

#endif  // SERVER_TESTING_TEST_POOL_H_
