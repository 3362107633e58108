#include "server/resources/budget.h"

#include <optional>

#include "core/arithmetic.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(BudgetTest, APartCountsAgainstItsWholeUnlessEitherRefuses) {
  Budget whole(100);
  Budget first(60, &whole);
  Budget second(60, &whole);
  const std::optional<Reservation> held = first.Reserve(60);
  EXPECT_FALSE(first.Reserve(1));
  EXPECT_FALSE(second.Reserve(41));
  EXPECT_FALSE(second.Reserve(kTooMany));
  EXPECT_TRUE(second.Reserve(40));
  EXPECT_EQ(second.used(), 0);
  EXPECT_EQ(whole.used(), 60);
}

TEST(BudgetTest, ASplitOutlivesItsSource) {
  Budget budget(100);
  std::optional<Reservation> part;
  if (std::optional<Reservation> source = budget.Reserve(100)) part.emplace(source->Split(30));
  EXPECT_EQ(budget.used(), 30);
  budget.set_limit(10);
  EXPECT_FALSE(budget.Reserve(1));
  EXPECT_TRUE(budget.Reserve(0));
  part.reset();
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace tilepool
