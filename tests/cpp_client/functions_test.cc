// Compile, Submit and Profile.

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cpp/pool.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cpp_client/fixture.h"

namespace tilepool::client {
namespace {

using testing::ElementsAre;

using FunctionTest = ClientTest;

constexpr std::string_view kScale = "y[i] = a * x[i]";
constexpr std::string_view kEndless = "total = sum(random(1, i), i=1125899906842624)";

TEST_F(FunctionTest, ACallReplacesSomeInputs) {
  const Function scale =
      pool().Compile(kScale, {{"a", 2.0}, {"x", pool().Put(Counting({3})).value()}}).value();
  EXPECT_THAT(Elements(scale.Run()), ElementsAre(0, 2, 4));
  EXPECT_THAT(Elements(scale.Run({{"x", Floats({1}, {5})}})), ElementsAre(10));
  EXPECT_THAT(Elements(scale.Submit({{"a", -1.0}})->Get()), ElementsAre(0, -1, -2));
  EXPECT_TRUE(IsInvalid(scale.Run({{"z", 1}}), "no input named z"));
  EXPECT_THAT(scale.plan().kernels.at(0).lines, ElementsAre(1));
}

TEST_F(FunctionTest, SubmissionsTakeEffectInOrder) {
  const Tensor c = pool().Put(Counting<int64_t>({1})).value();
  const Function step =
      pool().Compile("c[i] = (c[i] * 3 + n) % 1009", {{"c", c}, {"n", 0}}).value();
  int64_t want = 0;
  for (int n = 0; n < 600; ++n) {
    ASSERT_TRUE(step.Submit({{"n", n}}).ok());
    want = ((want * 3) + n) % 1009;
  }
  EXPECT_THAT(Elements<int64_t>(c), ElementsAre(want));
}

TEST_F(FunctionTest, AKeptResultIsAnInputBeforeItIsReady) {
  const Array large = Counting({1'500'000});
  Future x = pool().Submit(kScale, {{"a", 1.0}, {"x", large}}, {.keep = true}).value();
  for (int i = 0; i < 4; ++i)
    x = pool().Submit(kScale, {{"a", 2.0}, {"x", x["y"]}}, {.keep = true}).value();
  EXPECT_TRUE(Elements(pool().Submit(kScale, {{"a", 0.0625}, {"x", x}})->Get()) == Elements(large));
}

TEST_F(FunctionTest, AnErrorReachesWhatReadsTheResult) {
  const Future failed = pool().Submit("y[i] = nothing[i]", {}, {.keep = true}).value();
  EXPECT_TRUE(IsInvalid(pool().Submit(kScale, {{"a", 1.0}, {"x", failed}})->Get(), "nothing"));
}

TEST_F(FunctionTest, ASubmissionCanBeStopped) {
  const Future endless = pool().Submit(kEndless).value();
  const Future timed = pool().Submit(kEndless, {}, {.timeout = absl::Milliseconds(50)}).value();
  EXPECT_TRUE(endless.Cancel());
  EXPECT_TRUE(absl::IsCancelled(endless.Get().status()));
  EXPECT_TRUE(absl::IsDeadlineExceeded(timed.Get().status()));
  EXPECT_FALSE(timed.Cancel());
}

TEST_F(FunctionTest, ProfileChangesNoTensor) {
  const Tensor c = pool().Put(Counting({2})).value();
  EXPECT_GT(pool().Profile("c[i] += 1", {{"c", c}})->kernels.at(0).seconds, 0);
  EXPECT_THAT(Elements(c), ElementsAre(0, 1));
}

}  // namespace
}  // namespace tilepool::client
