#include "core/plan/tuning.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/plan/planner.h"
#include "core/schedule/neighbours.h"

namespace tilepool {
namespace {

constexpr const char* kProducts = "h[m, n] = sum(a[m, k] * b[k, n], k)\ny[m] = max(h[m, n], n)";

Request ProductsOf(int64_t rows, Dtype dtype = Dtype::kF32) {
  const auto type = [&](int64_t first, int64_t second) {
    return TensorType{.dtype = dtype, .layout = *Layout::Dense({first, second})};
  };
  return {
      .inputs = {{.name = "a", .value = type(rows, 900)}, {.name = "b", .value = type(900, 700)}}};
}

Target FourCores() { return {.workers = 4, .lanes = 16, .registers = 32}; }

Plan TunedPlan(const Request& request, const Tuning& tuning) {
  History history;
  return MakePlan(*Formula::Parse(kProducts), request, FourCores(), history, {.tuning = tuning})
      .value();
}

const Level& CubesOf(const Plan& plan, int statement) {
  return plan.kernels[statement].launcher().partitioning().cubes();
}

std::string KeyOf(const Plan& plan, int kernel) {
  return TuningKeyOf(plan.kernels[kernel].kernel());
}

TEST(Tuning, YieldsToWhatIsStated) {
  const auto rows = [](int64_t edge) {
    return Cuts{.levels = {{.edges = {{.axis = Axis("m"), .size = edge}}}}};
  };
  Request request = ProductsOf(500);
  request.cuts = rows(11);
  const Plan plain = TunedPlan(request, {});
  const Plan plan = TunedPlan(request, {{KeyOf(plain, 0), rows(7)}, {KeyOf(plain, 1), rows(9)}});
  EXPECT_EQ(CubesOf(plan, 0), rows(7).levels[0]);
  EXPECT_EQ(CubesOf(plan, 1), rows(11).levels[0]);
}

TEST(Tuning, AClassOfShapesIsAPowerOfTwoWide) {
  const auto class_of = [](const Request& request) {
    return ShapeClassOf(request, *Formula::Parse(kProducts));
  };
  EXPECT_EQ(class_of(ProductsOf(257)), class_of(ProductsOf(512)));
  EXPECT_NE(class_of(ProductsOf(513)), class_of(ProductsOf(512)));
  EXPECT_NE(class_of(ProductsOf(512, Dtype::kBf16)), class_of(ProductsOf(512)));
}

TEST(Neighbours, AreFewAndCanBeStated) {
  const Plan plan = TunedPlan(ProductsOf(500), {});
  const std::vector<Cuts> neighbours = NeighboursOf(plan.kernels[0].schedule(), FourCores());
  EXPECT_GE(neighbours.size(), 6);
  EXPECT_LE(neighbours.size(), 20);
  for (const Cuts& cuts : neighbours) {
    EXPECT_NE(cuts, plan.kernels[0].launcher().partitioning().cuts());
    EXPECT_EQ(CubesOf(TunedPlan(ProductsOf(500), {{KeyOf(plan, 0), cuts}}), 0), cuts.levels[0]);
  }
}

}  // namespace
}  // namespace tilepool
