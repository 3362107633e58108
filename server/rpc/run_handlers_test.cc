#include "server/rpc/run_handlers.h"

#include <algorithm>
#include <cstring>

#include "core/status.h"
#include "server/rpc/plan_handlers.h"
#include "server/rpc/test_call.h"

namespace tilepool {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Responses = std::vector<v1::RunStreamResponse>;

constexpr const char* kNextLetters = R"text(start { computation {
    formula: "y[i] = u8(x[i] + step)"
    inputs { name: "x" array { dtype: DTYPE_U8 shape: 3 data: "a" } }
    inputs { name: "step" integer: 1 } } })text";

// One word for each message, such as "array y" or "block y".
std::vector<std::string> Outline(const Responses& responses) {
  std::vector<std::string> outline;
  for (const v1::RunStreamResponse& response : responses) {
    const v1::Result& result = response.result();
    std::string word = (result.has_array() ? "array " : "tensor ") + result.name();
    if (response.has_chunk()) word = "chunk " + response.chunk().name();
    if (response.has_block()) word = "block " + response.block().name();
    if (!response.has_progress()) outline.push_back(word);
  }
  return outline;
}

class RunHandlersTest : public HandlerTest {
 protected:
  absl::StatusOr<v1::RunResponse> RunWhole(const std::string& computation) {
    v1::RunResponse response;
    const auto request = Parse<v1::RunRequest>("computation {" + computation + "}");
    RETURN_IF_ERROR(HandleRun(call_, request, response));
    return response;
  }

  absl::StatusOr<Responses> Stream(std::vector<std::string> texts) {
    Responses responses;
    RETURN_IF_ERROR(HandleRunStream(call_, Script(std::move(texts)), CollectInto(responses)));
    return responses;
  }
};

TEST_F(RunHandlersTest, ResultsAreSentKeptOrNamedByTheirHandle) {
  const std::string resident = AddVector({1, 2});
  const std::string computation = R"(
      formula: "y[i] = r[i] * x[i]" outputs: ["y", "x", "r"] keep: "x"
      inputs { name: "x" array { dtype: DTYPE_U8 shape: 2 data: "\3\4" } }
      inputs { name: "r" handle: )";
  const v1::RunResponse response = RunWhole(computation + "'" + resident + "' }").value();
  EXPECT_EQ(response.results(0).array().data(), Floats({3, 8}));
  EXPECT_EQ(Read(response.results(1).tensor().handle()), "\3\4");
  EXPECT_EQ(response.results(2).tensor().handle(), resident);
  EXPECT_EQ(memory_used(), 8 + 2 + 8);  // y counts until the response has gone.
  notes_.unsent.clear();
  EXPECT_EQ(memory_used(), 8 + 2);
}

TEST_F(RunHandlersTest, WhatDoesNotFitTheResponseIsOversized) {
  const std::string computation = R"(
      formula: 'a[i:3000000] = u8(1); b[i:3000000] = u8(2); c[i:2] = u8(3)'
      outputs: ["a", "b", "c"])";
  const v1::RunResponse response = RunWhole(computation).value();
  EXPECT_EQ(response.results(0).array().data().size(), 3'000'000);
  EXPECT_TRUE(Read(response.results(1).oversized().handle()) == std::string(3'000'000, 2));
  EXPECT_EQ(response.results(2).array().data(), "\3\3");
}

TEST_F(RunHandlersTest, AFailedRunKeepsNothing) {
  const std::string start = R"(formula: "y[i] = x[x[i]]" keep_all: true
      inputs { name: "x" array { dtype: DTYPE_U8 shape: 2 data: )";
  EXPECT_THAT(RunWhole(start + R"("\1" } })"), IsInvalid("x is u8 of shape [2]"));
  EXPECT_THAT(RunWhole(start + R"("\1\2" } })"), Fails(absl::StatusCode::kOutOfRange, "x"));
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(RunHandlersTest, AStreamTakesAndGivesChunks) {
  const Responses responses = Stream({kNextLetters, "chunk { name: 'x' data: 'bc' }"}).value();
  ASSERT_THAT(Outline(responses), ElementsAre("array y", "chunk y"));
  EXPECT_EQ(responses[1].chunk().data(), "bcd");
}

TEST_F(RunHandlersTest, AMalformedStreamIsRefused) {
  EXPECT_THAT(Stream({}), IsInvalid("must begin with a start"));
  EXPECT_THAT(Stream({kNextLetters}), IsInvalid("only 1"));
  EXPECT_THAT(Stream({kNextLetters, kNextLetters}), IsInvalid("only chunks"));
  EXPECT_THAT(Stream({kNextLetters, "chunk { name: 'x' data: 'bcd' }"}), IsInvalid("at least 4"));
  EXPECT_THAT(Stream({kNextLetters, "chunk { name: 'step' }"}), IsInvalid("no array"));
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(RunHandlersTest, BlocksCoverAResultOnceAndProgressEndsAtOne) {
  const std::string start = R"(start { blocks: true progress: true computation {
      formula: 'y[i:1100, j:1000] = i32(i * 1000 + j)' } })";
  const Responses responses = Stream({start}).value();
  std::vector<int> visits(1'100'000);
  std::vector<double> progress;
  for (const v1::RunStreamResponse& response : responses) {
    if (response.has_progress()) progress.push_back(response.progress());
    const v1::Block& block = response.block();
    for (int64_t index = 0; index < std::ssize(block.array().data()) / 4; ++index) {
      int32_t value = 0;
      std::memcpy(&value, &block.array().data()[index * 4], 4);
      const int64_t width = block.array().shape(1);
      ASSERT_EQ(value,
                ((block.origin(0) + (index / width)) * 1000) + block.origin(1) + (index % width));
      ++visits[value];
    }
  }
  EXPECT_THAT(visits, Each(1));
  EXPECT_TRUE(std::ranges::is_sorted(progress));
  EXPECT_EQ(progress.back(), 1);
}

TEST_F(RunHandlersTest, WithBlocksArraysComeFirstAndTensorsLast) {
  const std::string start = R"(start { blocks: true computation {
      formula: "kept[i:2] = i; empty[i:0] = i; scalar = 7"
      outputs: ["kept", "empty", "scalar"] keep: "kept" } })";
  const Responses responses = Stream({start}).value();
  EXPECT_THAT(Outline(responses),
              ElementsAre("array empty", "array scalar", "block scalar", "tensor kept"));
}

TEST_F(RunHandlersTest, AClientThatLeavesEarlyOwnsNothing) {
  const auto gone = [](const v1::RunStreamResponse&) { return Unwanted(); };
  const auto script = Script({"start { computation { formula: 'y[i:2] = i' keep_all: true } }"});
  EXPECT_EQ(HandleRunStream(call_, script, gone), Unwanted());
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(RunHandlersTest, ExplainNeedsNoDataMemoryOrCompiler) {
  const auto request = Parse<v1::ExplainRequest>(R"(computation {
      formula: 'c[m, n] = sum(a[m, k] * b[k, n], k)'
      inputs { name: "a" array { dtype: DTYPE_F32 shape: [8192, 8192] } }
      inputs { name: "b" array { dtype: DTYPE_F32 shape: [8192, 8192] } }
      space { dynamic { names: "m" } } })");
  v1::ExplainResponse response;
  ASSERT_OK(HandleExplain(call_, request, response));
  const v1::Kernel& kernel = *response.plan().kernels().rbegin();
  EXPECT_EQ(kernel.result(), "c");
  EXPECT_EQ(kernel.family(), "contract");
  EXPECT_THAT(kernel.space().dynamic().names(), ElementsAre("m"));
  EXPECT_EQ(kernel.space().extents(0).size(), 8192);
  EXPECT_THAT(kernel.source(), HasSubstr("#include"));
  EXPECT_EQ(compilations(), 0);
}

}  // namespace
}  // namespace tilepool
