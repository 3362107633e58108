#include "client/cpp/pool.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cpp_client/fixture.h"

namespace tilepool::client {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using PoolTest = ClientTest;

constexpr std::string_view kCopy = "y[i] = x[i]";
constexpr std::string_view kMatmul = "c[m, n] = sum(a[m, k] * b[k, n], k)";
constexpr int64_t kBig = 3'000'000;  // Floats that make more than gRPC's 4 MiB.

TEST_F(PoolTest, RunsOnArraysAndNumbers) {
  const auto result =
      pool().Run("y[i] = where(on, x[i] * alpha + shift, 0)",
                 {{"x", Counting({3})}, {"alpha", 0.5}, {"shift", 2}, {"on", true}});
  EXPECT_THAT(Elements(result), ElementsAre(2, 2.5, 3));
}

TEST_F(PoolTest, ALargeNumberWrapsOnlyAsAnInteger) {
  const Inputs inputs = {{"n", uint64_t{1} << 63}, {"small", 1U}};
  EXPECT_THAT(Elements(pool().Run("y = n * 1.0 * small", inputs)), ElementsAre(0x1p63F));
  EXPECT_THAT(Elements<int64_t>(pool().Run("y = n - small", inputs)), ElementsAre(INT64_MAX));
}

TEST_F(PoolTest, KeepsOnlyTheNamedOutputs) {
  const Results results = pool()
                              .RunAll("a[i] = x[i] + 1; b[i] = x[i] * 2", {{"x", Counting({2})}},
                                      {.outputs = {"a", "b"}, .keep_only = {"b"}})
                              .value();
  EXPECT_TRUE(std::holds_alternative<Array>(results.at("a")));
  EXPECT_TRUE(std::holds_alternative<Tensor>(results.at("b")));
  EXPECT_THAT(Elements(results.at("a")), ElementsAre(1, 2));
  EXPECT_THAT(Elements(results.at("b")), ElementsAre(0, 2));
}

TEST_F(PoolTest, MovesBigTensorsEveryWay) {
  const Array x = Counting({kBig});
  const Tensor resident = pool().Put(x).value();
  EXPECT_TRUE(Elements(resident) == Elements(x));
  EXPECT_TRUE(Elements(pool().Run(kCopy, {{"x", x}})) == Elements(x));
  EXPECT_TRUE(Elements(pool().Run(kCopy, {{"x", resident}})) == Elements(x));
}

TEST_F(PoolTest, ReadsPackedBytes) {
  constexpr std::array kBytes = {std::byte{0xF1}, std::byte{0x07}};
  const auto result =
      pool().Run("y[i]: i32 = x[i]", {{"x", Array::FromBytes(Dtype::kI4, {3}, kBytes)}});
  EXPECT_THAT(Elements<int32_t>(result), ElementsAre(1, -1, 7));
}

TEST_F(PoolTest, AWrittenTensorComesBackAsItself) {
  const Tensor x = pool().Put(Counting({2})).value();
  EXPECT_EQ(std::get<Tensor>(pool().Run("x[i] += 1", {{"x", x}}).value()), x);
  ASSERT_TRUE(pool().Status().ok());  // Would free it, had the result been a second owner.
  EXPECT_THAT(Elements(x), ElementsAre(1, 2));
}

TEST_F(PoolTest, FreesATensorWithItsLastCopyOrView) {
  const int64_t before = pool().Status().value().memory_used;
  {
    const Tensor view =
        pool().Put(Counting({8})).value().View({2}, {.strides = {3}, .offset = 1}).value();
    EXPECT_GT(pool().Status().value().memory_used, before);
    EXPECT_THAT(Elements(view), ElementsAre(1, 4));
  }
  EXPECT_EQ(pool().Status().value().memory_used, before);
}

TEST_F(PoolTest, AFreedTensorIsNotFound) {
  const Tensor x = pool().Put(Counting({2})).value();
  ASSERT_TRUE(x.Free().ok());
  EXPECT_TRUE(x.Free().ok());
  EXPECT_EQ(x.Download().status().code(), absl::StatusCode::kNotFound);
}

TEST_F(PoolTest, StoresTiles) {
  const Tensor tiled = pool().Put(Counting({2, 4}), {.tiles = {{2, 2}}}).value();
  EXPECT_EQ(Elements(tiled), Elements(Counting({8})));
  EXPECT_THAT(Elements(tiled.View({8}).value()), ElementsAre(0, 1, 4, 5, 2, 3, 6, 7));
}

TEST_F(PoolTest, IndexesAndTransposesAsNumPyDoes) {
  const Tensor x = pool().Put(Counting({3, 4}), {.name = "x"}).value();
  EXPECT_EQ(x.rank(), 2);
  EXPECT_EQ(x.byte_count(), 48);
  EXPECT_EQ(x.name(), "x");
  EXPECT_THAT(Elements(x.Index({-1}).value()), ElementsAre(8, 9, 10, 11));
  const Tensor corners = x.Index({Slice{.step = -2}, Slice{.start = -9, .step = 3}}).value();
  EXPECT_EQ(corners.name(), "");
  EXPECT_THAT(Elements(corners), ElementsAre(8, 11, 0, 3));
  EXPECT_THAT(Elements(corners.Transposed().value().Index({1}).value()), ElementsAre(11, 3));
  EXPECT_THAT(x.Index({Slice{.start = 5}, 2}).value().shape(), ElementsAre(0));
  EXPECT_TRUE(IsInvalid(x.Index({0, 4}), "outside dimension 1"));
  EXPECT_TRUE(IsInvalid(x.Index({0, 0, 0}), "too many"));
  EXPECT_TRUE(IsInvalid(x.Index({Slice{.step = 0}}), "step"));
  EXPECT_TRUE(IsInvalid(pool().Put(x, {.tiles = {{2, 2}}}).value().Transposed(), "tiled"));
}

TEST_F(PoolTest, StreamsEachElementOnce) {
  std::vector<int> visits(kBig);
  const auto count = [&](const Block& block) {
    int64_t at = block.origin[0];
    for (const float value : Elements(block.array)) {
      visits[at] += value == static_cast<float>(at) ? 1 : 2;
      ++at;
    }
    return absl::OkStatus();
  };
  ASSERT_TRUE(pool().Stream(kCopy, {{"x", Counting({kBig})}}, {}, count).ok());
  EXPECT_THAT(visits, Each(1));
}

TEST_F(PoolTest, AReceiverCanStopAStream) {
  const auto stop = [](const Block&) { return absl::AbortedError("enough"); };
  EXPECT_EQ(pool().Stream(kCopy, {{"x", Counting({kBig})}}, {}, stop),
            absl::AbortedError("enough"));
}

TEST_F(PoolTest, ATimeoutStopsAnEndlessSum) {
  double done = 0;
  const auto result = pool().Run("total = sum(random(1, i), i)", {},
                                 {.space = {.extents = {{"i", int64_t{1} << 50}}},
                                  .timeout = absl::Seconds(2),
                                  .progress = [&](double fraction) { done = fraction; }});
  EXPECT_EQ(result.status().code(), absl::StatusCode::kDeadlineExceeded);
  EXPECT_LT(done, 1);
}

TEST_F(PoolTest, APlansPartitioningCanBeRun) {
  const Inputs inputs = {{"a", Counting({20, 8})}, {"b", Counting({8, 20})}};
  const Level cubes = Cubes({{"m", 16}, {"n", 16}}).Across("k", 2).Swizzled(2).Reversed("m");
  const Partitioning stated = {.levels = {cubes, Walk({{"k", 4}}).Stages(2)}};
  const Plan plan = pool().Explain(kMatmul, inputs, {.partitioning = stated}).value();
  ASSERT_FALSE(plan.kernels.empty());
  EXPECT_EQ(plan.kernels[0].family, "contract");
  EXPECT_EQ(plan.kernels[0].partitioning.levels.at(0), cubes);
  EXPECT_THAT(ToString(plan), HasSubstr("cubes(m=16, n=16).across(k=2).reversed('m').swizzled(2)"));
  EXPECT_EQ(Elements(pool().Run(kMatmul, inputs,
                                {.partitionings = {{"c", plan.kernels[0].partitioning}}})),
            Elements(pool().Run(kMatmul, inputs)));
}

TEST_F(PoolTest, TunesWithInputsInChunks) {
  const Inputs inputs = {{"x", Counting({1 << 19})}};
  double progress = 0;
  const RunOptions options = {.progress = [&](double done) { progress = done; }};
  const Plan plan = pool().Tune(kCopy, inputs, options, absl::Milliseconds(300)).value();
  EXPECT_EQ(progress, 1);
  EXPECT_EQ(ToString(plan), ToString(pool().Explain(kCopy, inputs).value()));
  EXPECT_TRUE(IsInvalid(pool().Tune(kCopy, inputs, {}, absl::InfiniteDuration()), "seconds"));
}

TEST_F(PoolTest, NamesTheCauseOfAMistake) {
  EXPECT_TRUE(IsInvalid(pool().Run("y[i] = weights[i]"), "weights"));
  EXPECT_TRUE(IsInvalid(pool().Run(kCopy, {{"x", Floats({3}, {1})}}), "takes 12 bytes"));
  EXPECT_TRUE(IsInvalid(pool().Put(Floats({-1}, {})), "negative"));
  EXPECT_TRUE(IsInvalid(pool().Run(kCopy, {}, {.outputs = {"a", "b"}}), "RunAll"));
  EXPECT_TRUE(IsInvalid(Counting({1}).Values<int32_t>(), "holds f32, not i32"));
}

TEST_F(PoolTest, ServesManyThreads) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      for (int shift = 0; shift < 50; ++shift) {
        const auto kept = pool().Run("y[i] = x[i] + shift",
                                     {{"x", Counting({2})}, {"shift", shift}}, {.keep = true});
        EXPECT_THAT(Elements(kept), ElementsAre(shift, shift + 1));
      }
    });
  }
}

TEST_F(PoolTest, ATensorOutlivesItsPool) {
  const Tensor x = Pool::Connect().value().Put(Counting({2})).value();
  EXPECT_THAT(Elements(x), ElementsAre(0, 1));
}

TEST_F(PoolTest, SaysWhyItCannotConnect) {
  EXPECT_TRUE(
      Fails(Pool::Connect("unix:absent").status(), absl::StatusCode::kUnavailable, "absent"));
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment.
  setenv("TILEPOOL_DEVICES", "abacus", 1);
  EXPECT_TRUE(Fails(Pool::Connect().status(), absl::StatusCode::kUnavailable, "abacus"));
  unsetenv("TILEPOOL_DEVICES");
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST_F(PoolTest, AnEmptyAddressStartsNoServer) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment.
  setenv("TILEPOOL_ADDRESS", "", 1);
  EXPECT_TRUE(IsInvalid(Pool::Connect(), "TILEPOOL_ADDRESS is empty"));
  unsetenv("TILEPOOL_ADDRESS");
  // NOLINTEND(concurrency-mt-unsafe)
  EXPECT_TRUE(IsInvalid(Pool::Connect("tls://"), "the address is empty"));
}

TEST_F(PoolTest, TheExampleRuns) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe,bugprone-command-processor): a fixed command.
  EXPECT_EQ(std::system("examples/fused_matmul"), 0);
}

TEST_F(PoolTest, ANamedTensorOutlivesItsHandlesUntilItIsFreed) {
  ASSERT_TRUE(pool().Put(Floats({1}, {1}), {.name = "w"}).ok());
  EXPECT_EQ(pool().Status().value().memory_used, 4);
  const Tensor old = pool().Get("w").value();
  const Tensor current = pool().Put(Floats({1}, {2}), {.name = "w"}).value();
  EXPECT_EQ(Elements(Value(old)), std::vector<float>{1});
  EXPECT_EQ(pool().Names().value(), std::vector<std::string>{"w"});
  ASSERT_TRUE(current.Free().ok());
  EXPECT_TRUE(Fails(pool().Get("w").status(), absl::StatusCode::kNotFound, "no tensor named"));
}

}  // namespace
}  // namespace tilepool::client
