#include "server/pool/memory_budget.h"

#include <optional>

#include "core/arithmetic.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(MemoryBudgetTest, RefusesWhatIsNotFreeWithTheNumbers) {
  MemoryBudget budget("cpu", 100);
  const Reservation held = budget.Reserve(60, "a tensor").value();
  EXPECT_EQ(budget.Reserve(41, "the request").status(),
            absl::ResourceExhaustedError("the request needs 41 bytes of memory, but cpu has 40 "
                                         "bytes free, of a limit of 100 bytes"));
  EXPECT_FALSE(budget.Reserve(kTooMany, "the request").ok());
  EXPECT_TRUE(budget.Reserve(40, "the request").ok());
  EXPECT_EQ(budget.used(), 60);
}

TEST(MemoryBudgetTest, APartOutlivesItsWhole) {
  MemoryBudget budget("cpu", 100);
  std::optional<Reservation> part = budget.Reserve(100, "a request").value().Split(30);
  EXPECT_EQ(budget.used(), 30);
  part.reset();
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace tilepool
