#include "server/device/gpu/quarantine.h"

#include "gtest/gtest.h"

namespace tilepool {
namespace {

class QuarantineTest : public testing::Test {
 protected:
  Quarantine quarantine_;
  const std::shared_ptr<Requester> red_ = std::make_shared<Requester>();
  const std::shared_ptr<Requester> blue_ = std::make_shared<Requester>();
  const Quarantine::Clock::time_point now_ = Quarantine::Clock::now();
};

TEST_F(QuarantineTest, AKernelThatFaultsTwiceIsRefusedToItsTeamForAWhile) {
  quarantine_.Blame(red_, {3, 1, 2}, now_);
  EXPECT_TRUE(quarantine_.Check(red_, {2, 9}, now_).value());
  EXPECT_FALSE(quarantine_.Check(red_, {9}, now_).value());
  quarantine_.Blame(red_, {2}, now_);
  EXPECT_TRUE(absl::IsFailedPrecondition(quarantine_.Check(red_, {9, 2}, now_).status()));
  EXPECT_TRUE(quarantine_.Check(red_, {1, 3}, now_).ok());
  EXPECT_FALSE(quarantine_.Check(blue_, {2}, now_).value());
  EXPECT_FALSE(quarantine_.Check(red_, {2}, now_ + Quarantine::kTerm).value());
}

TEST_F(QuarantineTest, ATeamCannotGoOnFaultingWithNewKernels) {
  for (Quarantine::KernelHash kernel = 0; kernel < Quarantine::kMostFaults; ++kernel) {
    EXPECT_TRUE(quarantine_.Check(red_, {kernel}, now_).ok());
    quarantine_.Blame(red_, {kernel}, now_);
  }
  EXPECT_FALSE(quarantine_.Check(red_, {99}, now_).ok());
  EXPECT_TRUE(quarantine_.Check(blue_, {99}, now_).ok());
}

}  // namespace
}  // namespace tilepool
