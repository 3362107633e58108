#include "server/teams/leases.h"

#include "server/teams/reclaiming.h"
#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

class LeasesTest : public testing::Test {
 protected:
  static constexpr int64_t kDeviceBytes = 1000;
  static constexpr int64_t kQuota = 400;

  static Allotment& On(Team& team) { return *team.allotments().front(); }

  // Returns the handle of a tensor whose session is then lost.
  static std::string Lose(Team& team, int64_t bytes, std::string_view name = "") {
    const std::string session = team.tensors().OpenSession();
    const Tensor tensor = MakeBytes(On(team), bytes).value();
    EXPECT_OK(team.tensors().Add(MakeView(tensor, {.shape = {1}}).value(), session));
    std::string handle =
        (name.empty() ? team.tensors().Add(tensor, session) : AddNamed(team, tensor, session, name))
            .value();
    team.tensors().ReleaseSession(session);
    return handle;
  }

  bool ReclaimLater(Team& team, int64_t bytes) {
    return ReclaimMemory(pool_.teams(), On(team), bytes, Allotment::Need::kEssential,
                         Session::Clock::now() + kTimeToReconnect);
  }

  static std::vector<std::unique_ptr<PooledDevice>> SmallCpu() {
    std::vector<std::unique_ptr<PooledDevice>> devices;
    devices.push_back(
        std::make_unique<PooledDevice>(MakeCpuDevice({.threads = 1}).value(), kDeviceBytes));
    return devices;
  }

  Pool pool_{SmallCpu(),
             std::vector<TeamSettings>{{.name = "capped", .memory = kQuota}, {.name = "free"}}};
  Team& capped_ = *pool_.teams()[0];
  Team& free_ = *pool_.teams()[1];
};

TEST_F(LeasesTest, ASessionThatWasJustLostKeepsItsMemory) {
  const std::string handle = Lose(free_, 900);
  EXPECT_FALSE(ReclaimMemory(pool_.teams(), On(free_), 200, Allotment::Need::kEssential,
                             free_.tensors().LostSessions()[0].since));
  EXPECT_OK(free_.tensors().Find(handle));
}

TEST_F(LeasesTest, AFullDeviceTakesFromTheLongestLostOfAnyTeam) {
  Lose(capped_, 300);
  const std::string later = Lose(free_, 600);
  EXPECT_TRUE(ReclaimLater(free_, 400));
  EXPECT_EQ(On(capped_).memory().used(), 0);
  EXPECT_OK(free_.tensors().Find(later));
}

TEST_F(LeasesTest, AFullQuotaTakesOnlyFromItsOwnTeam) {
  const std::string others = Lose(free_, 300);
  Lose(capped_, 300);
  EXPECT_TRUE(ReclaimLater(capped_, kQuota));
  EXPECT_EQ(On(capped_).memory().used(), 0);
  EXPECT_OK(free_.tensors().Find(others));
}

TEST_F(LeasesTest, NothingEndsForARequestThatWouldStillNotFit) {
  Lose(free_, 500, "named");
  Lose(free_, 300);
  EXPECT_FALSE(ReclaimLater(free_, 501));
  EXPECT_EQ(free_.tensors().LostSessions().size(), 2);
  EXPECT_TRUE(ReclaimLater(free_, 500));
  EXPECT_EQ(free_.tensors().LostSessions().size(), 1);
}

TEST_F(LeasesTest, ALeaseEndsOnlyLostSessions) {
  constexpr std::chrono::hours kLease(1);
  ASSERT_OK(free_.tensors().Add(MakeBytes(On(free_), 1).value(), free_.tensors().OpenSession()));
  Lose(free_, 100);
  EndLeases(free_, kLease, Session::Clock::now() + std::chrono::minutes(59));
  EXPECT_EQ(On(free_).memory().used(), 101);
  EndLeases(free_, kLease, Session::Clock::now() + kLease);
  EXPECT_EQ(On(free_).memory().used(), 1);
}

TEST_F(LeasesTest, ALostSessionDoesNotUseUpItsTeamsHandles) {
  TensorStore& store = free_.tensors();
  const std::string session = store.OpenSession();
  for (const Tensor tensor = MakeBytes(On(free_), 1).value(); store.Add(tensor, session).ok();) {
  }
  store.ReleaseSession(session);
  EndLeases(free_, std::chrono::hours(1), Session::Clock::now() + kTimeToReconnect);
  EXPECT_EQ(store.handle_count(), 0);
}

}  // namespace
}  // namespace tilepool
