// The defaults that GPUs get.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_join.h"
#include "core/plan/planner.h"

namespace tilepool {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kProduct = "c[m, n] = sum(a[m, k] * b[k, n], k)";

Gpu Hopper() {
  return {.architecture = 90,
          .multiprocessors = 132,
          .clock_hertz = 1'980'000'000,
          .memory_bytes_per_second = 3'350'000'000'000,
          .threads_per_cube = 1024,
          .threads_per_multiprocessor = 2048,
          .registers_per_multiprocessor = 65536,
          .shared_bytes_per_cube = 227 << 10,
          .shared_bytes_per_multiprocessor = 228 << 10,
          .leaves = {Leaf::kFma, Leaf::kMma, Leaf::kWgmma}};
}

Input Bf16Array(std::string name, const Sizes& shape) {
  return {.name = std::move(name),
          .value = TensorType{.dtype = Dtype::kBf16, .layout = *Layout::Dense(shape)}};
}

absl::StatusOr<Plan> Planned(const Gpu& gpu, const std::string& text, std::vector<Input> inputs) {
  History history;
  return MakePlan(*Formula::Parse(text), {.inputs = std::move(inputs)},
                  {.name = "cuda:0", .gpu = gpu}, history);
}

ScheduledKernel Matmul(const Gpu& gpu, int64_t m, int64_t n, int64_t k) {
  return Planned(gpu, kProduct, {Bf16Array("a", {m, k}), Bf16Array("b", {k, n})})->kernels.back();
}

std::string Levels(const ScheduledKernel& kernel) {
  return absl::StrJoin(kernel.launcher().partitioning().cuts().levels, " ",
                       [](std::string* text, const Level& level) { *text += level.ToString(); });
}

Leaf LeafOf(const ScheduledKernel& kernel) { return kernel.launcher().partitioning().cuts().leaf; }

TEST(GpuCutTest, TakesTheBestLeafThatTheDeviceHas) {
  Gpu gpu = Hopper();
  for (const Leaf leaf : {Leaf::kWgmma, Leaf::kMma, Leaf::kFma}) {
    EXPECT_EQ(LeafOf(Matmul(gpu, 4096, 4096, 4096)), leaf);
    gpu.leaves.pop_back();
  }
}

TEST(GpuCutTest, FollowsTheDevicesProperties) {
  Gpu gpu = Hopper();
  // A cube is a cluster, and has two multiprocessors.
  EXPECT_EQ(Matmul(gpu, 4096, 4096, 4096).launcher().grid(), 132 / 2);
  gpu.multiprocessors = 114;
  gpu.shared_bytes_per_cube = 140 << 10;
  const ScheduledKernel kernel = Matmul(gpu, 4096, 4096, 4096);
  EXPECT_EQ(kernel.launcher().grid(), 114 / 2);
  EXPECT_LE(std::get<GpuSchedule>(kernel.on_target).launch.passes[0].shared_bytes, 140 << 10);
}

TEST(GpuCutTest, SplitsWhereTilesAreTooFew) {
  EXPECT_THAT(Levels(Matmul(Hopper(), 128, 128, 1 << 20)), HasSubstr("across"));
  EXPECT_THAT(Levels(Matmul(Hopper(), 1, 4096, 4096)), HasSubstr("across"));
  EXPECT_THAT(Levels(Matmul(Hopper(), 4096, 4096, 1 << 20)), Not(HasSubstr("across")));
}

TEST(GpuCutTest, AttentionSplitsItsKeysWhereRowsAreTooFew) {
  const auto attention = [](int64_t rows) {
    const Plan plan =
        *Planned(Hopper(), "o[i, e] = sum(softmax(sum(q[i, d] * k[j, d], d), j) * k[j, e], j)",
                 {Bf16Array("q", {rows, 128}), Bf16Array("k", {1 << 14, 128})});
    EXPECT_EQ(plan.kernels.size(), 1);
    EXPECT_LT(plan.workspace_bytes, 8 << 20);
    return plan.kernels.back();
  };
  EXPECT_THAT(Levels(attention(1)), HasSubstr("across"));
  EXPECT_THAT(Levels(attention(1 << 14)), Not(HasSubstr("across")));
  EXPECT_EQ(LeafOf(attention(1)), Leaf::kMma);
  EXPECT_EQ(LeafOf(attention(1 << 14)), Leaf::kWgmma);
}

TEST(GpuCutTest, OnlyALongBlockCarries) {
  const auto carry_bytes = [](int64_t depth) {
    return std::get<GpuSchedule>(Matmul(Hopper(), 4096, 4096, depth).on_target).launch.carry_bytes;
  };
  EXPECT_EQ(carry_bytes(4096), 0);
  EXPECT_GT(carry_bytes(1 << 20), 0);
}

TEST(GpuCutTest, CoordinatesWidenWhenTheyMust) {
  const auto is_narrow = [](const Sizes& shape) {
    const Plan plan = *Planned(Hopper(), "y[i, j] = x[i, j]", {Bf16Array("x", shape)});
    return std::get<GpuSchedule>(plan.kernels[0].on_target).nest.narrow;
  };
  EXPECT_TRUE(is_narrow({1 << 20, 1 << 20}));  // Only its positions are wide.
  EXPECT_FALSE(is_narrow({1 << 30, 3}));       // Its rows run together.
  EXPECT_FALSE(is_narrow({2, int64_t{1} << 31}));
}

TEST(GpuCutTest, RefusesMoreStepsThanItCanCount) {
  const auto plan =
      Planned(Hopper(), "y = sum(random(i, j), i=4000000000000000, j=4000000000000000)", {});
  EXPECT_EQ(plan.status().code(), absl::StatusCode::kFailedPrecondition);
}

}  // namespace
}  // namespace tilepool
