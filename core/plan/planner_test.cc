#include "core/plan/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tilepool {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kMatmul = "c[m, n] = sum(a[m, k] * b[k, n], k)";

Input Array(std::string name, const Sizes& shape, Dtype dtype = Dtype::kF32) {
  return {.name = std::move(name),
          .value = TensorType{.dtype = dtype, .layout = *Layout::Dense(shape)}};
}

absl::StatusOr<Plan> Planned(const std::string& text, const Request& request) {
  History history;
  const Target target{
      .workers = 4, .lanes = 16, .registers = 32, .dots_bf16 = true, .dots_int8 = true};
  return MakePlan(*Formula::Parse(text), request, target, history);
}

Plan Planned(const std::string& text, std::vector<Input> inputs) {
  return Planned(text, {.inputs = std::move(inputs)}).value();
}

std::string Families(const Plan& plan) {
  std::vector<std::string_view> families;
  for (const Dispatch& dispatch : plan.dispatches) {
    if (dispatch.computes()) families.push_back(NameOf(plan.KernelOf(dispatch).kernel().family));
  }
  return absl::StrJoin(families, " ");
}

std::string Levels(const Plan& plan) {
  return absl::StrJoin(plan.kernels.back().launcher().partitioning().cuts().levels, " ",
                       [](std::string* text, const Level& level) { *text += level.ToString(); });
}

int Checks(const Plan& plan) {
  const ScheduledKernel& kernel = plan.kernels.back();
  return static_cast<int>(
      std::ranges::count(kernel.schedule().graph.Reach(kernel.schedule().Roots()), Op::kCheckedLoad,
                         [&](NodeId id) { return kernel.schedule().graph[id].op; }));
}

TEST(Planner, FusesOperandsAndEpilogues) {
  const std::vector<Input> inputs = {Array("a", {64, 64}), Array("b", {64, 64}), Array("v", {64})};
  const auto families = [&](const std::string& text) { return Families(Planned(text, inputs)); };
  EXPECT_EQ(families("y[i, j] = a[j, i] * v[j]"), "map");
  EXPECT_EQ(families("y[i] = relu(sum(a[i, k] * v[k], k))"), "reduce");
  EXPECT_EQ(families("y[i, j] = gelu(sum(exp(a[i, k]) * b[k, j] * v[k], k) + v[j])"), "contract");
  EXPECT_EQ(families("y[i, j] = min(a[i, k] + b[k, j], k)"), "contract");
  EXPECT_EQ(families("y[o, t:64] = sum(pad(a[c, t + r - 1]) * b[o, 2 * c // 4 + r], c, r=3)"),
            "contract");
  EXPECT_EQ(families("y[i, j] = sum(a[i, k] * b[k, j] * a[i, j] / 3, k)"), "contract");
  EXPECT_EQ(families("y[i, j] = sum(a[i, k] * b[k, j], k, where=k <= i)"), "contract");
  EXPECT_EQ(families("a[i, j] += sum(b[i, k] * b[k, j], k)"), "contract");
}

TEST(Planner, SplitsWhatMatchesNoFamily) {
  const std::vector<Input> inputs = {Array("a", {64, 64}), Array("b", {64, 64})};
  const auto families = [&](const std::string& text) { return Families(Planned(text, inputs)); };
  EXPECT_EQ(families("y[i, j] = a[i, j] / sum(a[i, j], i) / sum(a[i, j], j)"), "reduce rowwise");
  EXPECT_EQ(families("y[i, j] = softmax(sum(a[i, k] * b[k, j], k), j)"), "contract rowwise");
  EXPECT_EQ(families("y[i, j] = sum(a[i, k] * b[k, j], k) * sum(b[i, k] * a[k, j], k)"),
            "contract contract");
  EXPECT_EQ(families("y[i, l] = sum(a[i, j] * b[j, k] * a[k, l], j, k)"), "contract contract");
  EXPECT_EQ(families("a[i, j] = a[j, i]"), "map map");
  EXPECT_EQ(families("a[i, j] = a[i, j] + 1"), "map");
  EXPECT_EQ(families("a[i, j] = sum(a[i, k] * b[k, j], k)"), "contract map");
}

TEST(Planner, ChecksOnlyWhatItCannotProve) {
  const std::vector<Input> inputs = {Array("x", {256}),
                                     Array("narrow", {9}, Dtype::kU8),
                                     Array("wide", {9}, Dtype::kI32),
                                     {.name = "at", .value = Scalar(int64_t{0})}};
  EXPECT_EQ(
      Checks(Planned("y[i] = x[narrow[i]] + x[clamp(wide[i], 0, 255)] + x[wide[i] % 256]", inputs)),
      0);
  EXPECT_EQ(Checks(Planned("y[i] = x[narrow[i] + 1] + x[wide[i]] + x[at]", inputs)), 3);
  EXPECT_EQ(Checks(Planned("y[i:9] = x[minimum(abs(at), 5)]", inputs)), 1);
}

TEST(Planner, UsesDotsOnlyWherePrecisionAllows) {
  const auto leaf = [](Dtype a, Dtype b, int64_t depth = 64) {
    return Planned(kMatmul, {Array("a", {64, depth}, a), Array("b", {depth, 64}, b)})
        .kernels[0]
        .launcher()
        .partitioning()
        .cuts()
        .leaf;
  };
  EXPECT_EQ(leaf(Dtype::kBf16, Dtype::kBf16), Leaf::kMma);
  EXPECT_EQ(leaf(Dtype::kBf16, Dtype::kI4), Leaf::kMma);
  EXPECT_EQ(leaf(Dtype::kU8, Dtype::kI8), Leaf::kMma);
  EXPECT_EQ(leaf(Dtype::kBf16, Dtype::kF32), Leaf::kFma);
  EXPECT_EQ(leaf(Dtype::kF16, Dtype::kF16), Leaf::kFma);
  EXPECT_EQ(leaf(Dtype::kI8, Dtype::kI8, 1 << 17), Leaf::kFma);  // The sum might not fit 32 bits.
}

TEST(Planner, SplitsALongSumAmongTheWorkers) {
  const Plan plan = Planned("y = sum(x[i], i)", {Array("x", {1 << 24})});
  EXPECT_GE(plan.kernels[0].launcher().splits(), 4);
  EXPECT_EQ(Planned("y = sum(x[i], i)", {Array("x", {100})}).kernels[0].launcher().grid(), 1);
}

TEST(Planner, KeepsStatedEdgesAndFillsInTheRest) {
  const auto plan = [](Cuts cuts) {
    return Planned(kMatmul, {.inputs = {Array("a", {2000, 2000}), Array("b", {2000, 2000})},
                             .cuts = std::move(cuts)});
  };
  EXPECT_THAT(Levels(*plan({.levels = {{.edges = {{.axis = Axis("m"), .size = 1009}}}}})),
              StartsWith("cubes(m=1009) walk("));
  EXPECT_THAT(Levels(*plan({.levels = {{.takers = Takers::kPlanes,
                                        .edges = {{.axis = Axis("n"), .size = 7}}}}})),
              testing::AllOf(StartsWith("cubes("), HasSubstr("planes(n=7)")));
  EXPECT_EQ(Levels(*plan({})), "");
  EXPECT_EQ(plan({})->kernels[0].launcher().grid(), 1);
  EXPECT_TRUE(absl::IsFailedPrecondition(plan({.leaf = Leaf::kMma}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(
      plan({.levels = std::vector<Level>(17, {.takers = Takers::kWalk})}).status()));
}

TEST(Planner, TakesEndlessSpacesUpToItsLimit) {
  const auto plan = [](int axes) {
    std::string text = "y[m, n] = sum(a[m] * k0 * (a[n] + k1)";
    for (int i = 0; i < axes; ++i) absl::StrAppend(&text, ", k", i, "=9223372036854775807");
    return Planned(text + ", where=k0 != k1)", {.inputs = {Array("a", {64})}});
  };
  EXPECT_LT(plan(5)->workspace_bytes, 1 << 24);
  EXPECT_THAT(plan(30).status().message(), HasSubstr("1e+100 points"));
}

TEST(Planner, ReusesTheRoomOfTemporaries) {
  std::string text;
  for (int i = 1; i < 50; ++i)
    absl::StrAppend(&text, "t", i, "[i] = sum(t", i - 1, "[k] * w[i, k], k)\n");
  // Two temporaries and one kernel's scratch.
  EXPECT_LT(Planned(text, {Array("t0", {128}), Array("w", {128, 128})}).workspace_bytes, 4 * 512);
}

TEST(Planner, StopsWhenItIsNoLongerWanted) {
  std::string text;
  for (int i = 1; i < 5000; ++i) absl::StrAppend(&text, "t", i, "[i] = t", i - 1, "[i] + 1\n");
  int passes = 0;
  History history;
  const PlanOptions options{
      .still_wanted = [&] { return passes > 0 ? absl::CancelledError() : absl::OkStatus(); },
      .observe = [&](std::string_view, const ProgramIr&) { ++passes; }};
  EXPECT_TRUE(absl::IsCancelled(
      MakePlan(*Formula::Parse(text), {.inputs = {Array("t0", {8})}}, {}, history, options)
          .status()));
}

TEST(Signature, HoldsAScalarOnlyIfItShapesAnExtent) {
  const Formula formula = *Formula::Parse("rows = n + 1; y[i:rows] = s");
  const auto signature = [&](int64_t n, Scalar s) {
    return SignatureOf({.inputs = {{.name = "n", .value = Scalar(n)}, {.name = "s", .value = s}}},
                       formula);
  };
  EXPECT_EQ(signature(1, 0.5), signature(1, 2.5));
  EXPECT_NE(signature(1, 0.5), signature(2, 0.5));
  EXPECT_NE(signature(1, 0.5), signature(1, int64_t{2}));
}

}  // namespace
}  // namespace tilepool
