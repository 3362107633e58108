#include <filesystem>
#include <string>
#include <utility>

#include "core/plan/planner.h"
#include "server/testing/test_pool.h"
#include "server/tuning/search.h"

namespace tilepool {
namespace {

constexpr const char* kTwoSums = "y[i] = sum(x[i, j], j)\nz[i] = sum(w[i, j], j)";

Request SumsOf(int64_t rows) {
  const TensorType type{.dtype = Dtype::kF32, .layout = Layout::Dense({rows, 4096}).value()};
  return {.inputs = {{.name = "x", .value = type}, {.name = "w", .value = type}},
          .space = {.dynamic = std::vector<Axis>()},
          .outputs = {"y", "z"}};
}

class TuningTest : public PoolTest {
 protected:
  ~TuningTest() override { std::filesystem::remove_all(directory_); }

  static int64_t EdgeIn(ProgramCache& cache, int64_t rows) {
    const Planned planned =
        cache.Find(kTwoSums, SumsOf(rows), ProgramCache::Purpose::kRun, Wanted).value();
    return planned.plan().kernels[0].launcher().Edge(0);
  }

  [[nodiscard]] Tuning CubesOn(const std::string& axis) const {
    History history;
    const Plan plan =
        MakePlan(*Formula::Parse(kTwoSums), SumsOf(400), device_.target(), history).value();
    return {
        {plan.kernels[0].tuning_key, {.levels = {{.edges = {{.axis = Axis(axis), .size = 7}}}}}}};
  }

  const std::filesystem::path directory_ = std::filesystem::path(testing::TempDir()) / "tuning";
  Device& device_ = allotment().device();
};

TEST_F(TuningTest, IsOneTeamsForOneClassOfShapesAndOutlastsTheProcess) {
  ProgramCache red(device_, directory_, "red");
  Planned warm = red.Find(kTwoSums, SumsOf(400), ProgramCache::Purpose::kRun, Wanted).value();
  ASSERT_OK(red.Compile(std::move(warm), Wanted));
  ASSERT_NE(EdgeIn(red, 400), 7);
  ASSERT_OK(red.Adopt(kTwoSums, SumsOf(400), CubesOn("i"), Wanted));
  EXPECT_EQ(EdgeIn(red, 400), 7);
  EXPECT_EQ(EdgeIn(red, 300), 7);
  EXPECT_NE(EdgeIn(red, 600), 7);

  ProgramCache blue(device_, directory_, "blue");
  EXPECT_NE(EdgeIn(blue, 400), 7);
  const std::unique_ptr<Device> other_device = MakeCpuDevice({.threads = 3}).value();
  ProgramCache elsewhere(*other_device, directory_, "red");
  EXPECT_NE(EdgeIn(elsewhere, 400), 7);
  ProgramCache restarted(device_, directory_, "red");
  EXPECT_EQ(EdgeIn(restarted, 400), 7);
}

TEST_F(TuningTest, OneThatDoesNotFitIsIgnored) {
  ProgramCache cache(device_, "", "red");
  const int64_t edge = EdgeIn(cache, 400);
  ASSERT_OK(cache.Adopt(kTwoSums, SumsOf(400), CubesOn("gone"), Wanted));
  EXPECT_EQ(EdgeIn(cache, 400), edge);
}

TEST_F(TuningTest, TheSearchClimbsWithTwinsTogether) {
  ProgramCache& cache = allotment().programs();
  Candidate best{.program = cache.Try(kTwoSums, SumsOf(4096), {}, Wanted).value()};
  const auto tiles = [&](int statement) {
    const Plan& plan = best.program->plan();
    return plan.KernelOf(plan.dispatches.at(statement)).launcher().tiles();
  };
  ASSERT_GT(tiles(0), 4);
  const auto fewer_tiles_win = [&](Tuning tuning) -> absl::StatusOr<bool> {
    const int64_t edge = Find(tuning.begin()->second.levels[0].edges, Axis("i")).value_or(4096);
    if (edge <= best.program->plan().kernels[0].launcher().Edge(0)) return false;
    best.program = cache.Try(kTwoSums, SumsOf(4096), tuning, Wanted).value();
    best.tuning = std::move(tuning);
    return true;
  };
  ASSERT_OK(Climb(device_, best, fewer_tiles_win));
  EXPECT_EQ(tiles(0), 1);
  EXPECT_EQ(tiles(1), 1);
}

}  // namespace
}  // namespace tilepool
