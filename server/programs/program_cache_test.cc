#include "server/programs/program_cache.h"

#include "server/resources/overload.h"
#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

using Purpose = ProgramCache::Purpose;

class ProgramCacheTest : public PoolTest {
 protected:
  absl::StatusOr<Planned> Find(int64_t x_size, int64_t y_size, Purpose purpose) {
    const auto vector = [](int64_t size) {
      return TensorType{.layout = Layout::Dense({size}).value()};
    };
    const Request request{
        .inputs = {{.name = "x", .value = vector(x_size)}, {.name = "y", .value = vector(y_size)}}};
    return allotment().programs().Find("z[i] = x[i] + y[i]", request, purpose, Wanted);
  }

  std::shared_ptr<const Program> Compile(int64_t size) {
    return allotment().programs().Compile(Find(size, size, Purpose::kRun).value(), Wanted).value();
  }
};

bool IsDynamic(const Plan& plan) {
  return plan.kernels[0].launcher().partitioning().space().shape()[0].extent.is_dynamic();
}

TEST_F(ProgramCacheTest, TheSameRequestGetsTheSameProgram) {
  const std::shared_ptr<const Program> program = Compile(100);
  EXPECT_EQ(Compile(100), program);
  EXPECT_EQ(&Find(100, 100, Purpose::kExplain).value().plan(), &program->plan());
}

TEST_F(ProgramCacheTest, OnlyASecondExtentThatRunsMakesAnAxisDynamic) {
  ASSERT_OK(Find(50, 50, Purpose::kExplain));
  ASSERT_THAT(Find(60, 70, Purpose::kRun), IsInvalid("axis i"));
  EXPECT_EQ(compilations(), 0);
  EXPECT_FALSE(IsDynamic(Compile(100)->plan()));
  EXPECT_TRUE(IsDynamic(Compile(101)->plan()));
}

TEST_F(ProgramCacheTest, PlansThatWaitAreBoundedAndPlanningCanBeCancelled) {
  // A long key is the cheapest way to a heavy plan.
  const Request request{.inputs = {{.name = std::string(32 << 20, 'x'), .value = Scalar(1.0)}}};
  const auto find = [&](StillWanted still_wanted) {
    return allotment().programs().Find("y = 1", request, Purpose::kRun, still_wanted);
  };
  EXPECT_EQ(find(Unwanted).status(), Unwanted());
  const Planned first = find(Wanted).value();
  {
    const Planned second = find(Wanted).value();
    EXPECT_TRUE(IsOverloaded(find(Wanted).status()));
  }
  EXPECT_OK(find(Wanted));
}

}  // namespace
}  // namespace tilepool
