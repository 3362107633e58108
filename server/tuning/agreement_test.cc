#include "server/tuning/agreement.h"

#include <cmath>
#include <vector>

#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

class AgreementTest : public PoolTest {
 protected:
  bool AgreeAs(Dtype dtype, const Sizes& shape, const std::vector<float>& expected,
               const std::vector<float>& actual) {
    return Agree(Put(dtype, shape, Floats(expected)), Put(dtype, shape, Floats(actual)), 1e-4,
                 Wanted)
        .value();
  }
};

TEST_F(AgreementTest, AllowsRoundingAndNothingElse) {
  const std::vector<float> expected = {100, 0, INFINITY, NAN};
  const auto agrees = [&](const std::vector<float>& actual) {
    return AgreeAs(Dtype::kF32, {2, 2}, expected, actual);
  };
  EXPECT_TRUE(agrees({100.001, 0.001, INFINITY, NAN}));
  EXPECT_FALSE(agrees({100, 0.01, INFINITY, NAN}));
  EXPECT_FALSE(agrees({NAN, 0, INFINITY, NAN}));
  EXPECT_FALSE(agrees({100, 0, 1e38, NAN}));
  EXPECT_FALSE(agrees({100, 0, INFINITY, 0}));
}

TEST_F(AgreementTest, IntegersMustBeEqual) {
  EXPECT_TRUE(AgreeAs(Dtype::kI32, {}, {1}, {1}));
  EXPECT_FALSE(AgreeAs(Dtype::kI32, {}, {1}, {std::nextafter(1.0F, 2.0F)}));
}

}  // namespace
}  // namespace tilepool
