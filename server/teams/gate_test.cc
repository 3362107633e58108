#include "server/teams/gate.h"

#include <list>
#include <string>
#include <thread>

#include "server/execution/job.h"
#include "server/resources/overload.h"
#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

using Lane = Gate::Lane;
using enum absl::StatusCode;

TeamSettings Settings(const std::string& name, const std::string& token) {
  return {.name = name, .tokens = {HashOf(token)}, .memory = 1000};
}

class GateTest : public PoolTest {
 protected:
  absl::StatusOr<std::unique_ptr<Gate::Pass>> Admit(const std::string& token,
                                                    Lane lane = Lane::kWork) {
    const auto cancel = [this, token](const absl::Status&) { cancelled_.push_back(token); };
    return gate_.Admit("Bearer " + token, lane, cancel).pass;
  }

  Pool shared_{OneCpu(), std::vector{Settings("red", "r"), Settings("blue", "b")}};
  Gate gate_{shared_};
  std::vector<std::string> cancelled_;
};

TEST_F(GateTest, ATokenFindsItsTeam) {
  EXPECT_EQ(Admit("b").value()->team().name(), "blue");
  EXPECT_EQ(gate_.Admit("bearer  r ", Lane::kWork, nullptr).team->name(), "red");
  EXPECT_THAT(Admit("green"), Fails(kUnauthenticated, "not one of any team's"));
  for (const char* header : {"", "r", "Basic r"}) {
    EXPECT_THAT(gate_.Admit(header, Lane::kWork, nullptr).pass, Fails(kUnauthenticated, "needs"));
  }
  EXPECT_EQ(Gate(pool_).Admit("", Lane::kWork, nullptr).team, &team_);
}

TEST_F(GateTest, AFullLaneRefusesOnlyItsOwnTeamsCallsOfThatKind) {
  for (const Lane lane : {Lane::kWork, Lane::kErrand, Lane::kSession}) {
    std::vector<std::unique_ptr<Gate::Pass>> passes(lane == Lane::kSession ? Team::kMostSessions
                                                                           : Team::kMostCalls);
    for (auto& pass : passes) pass = Admit("r", lane).value();
    EXPECT_TRUE(IsOverloaded(Admit("r", lane).status()));
    EXPECT_OK(Admit("r", lane == Lane::kWork ? Lane::kErrand : Lane::kWork));
    EXPECT_OK(Admit("b", lane));
    passes.pop_back();
    EXPECT_OK(Admit("r", lane));
  }
}

TEST_F(GateTest, AReloadEndsOnlyTheCallsOfTokensThatLostTheirTeam) {
  const auto red = Admit("r");
  const auto blue = Admit("b");
  shared_.SetTeams({Settings("red", "r"), Settings("green", "b")});
  gate_.Recheck();
  EXPECT_THAT(cancelled_, testing::ElementsAre("b"));
  EXPECT_THAT(blue.value()->team().tensors().CheckAdd(""), Fails(kUnauthenticated));
}

TEST_F(GateTest, ADrainWaitsForWorkAndNotForSessions) {
  const auto session = Admit("r", Lane::kSession);
  std::unique_ptr<Gate::Pass> work = Admit("r").value();
  gate_.Drain();
  EXPECT_THAT(Admit("r"), Fails(kUnavailable, "stopping"));
  EXPECT_OK(Admit("r", Lane::kDownload));
  EXPECT_FALSE(gate_.is_idle());
  work.reset();
  EXPECT_TRUE(gate_.is_idle());
  gate_.Close(absl::AbortedError("closed"));
  EXPECT_THAT(cancelled_, testing::ElementsAre("r"));
  EXPECT_THAT(Admit("b", Lane::kErrand), Fails(kAborted, "closed"));
}

TEST_F(GateTest, ClientsStayWhileACallMayLeaveResultsToDownload) {
  const auto upload = Admit("r");
  std::unique_ptr<Gate::Pass> run = Admit("r", Lane::kRun).value();
  gate_.Drain();
  EXPECT_TRUE(IsDraining(Admit("r", Lane::kRun).status()));
  EXPECT_FALSE(gate_.can_send_clients_away());
  run->may_leave_downloads() = false;
  EXPECT_TRUE(gate_.can_send_clients_away());
  gate_.ExpectDownloads(2);
  EXPECT_TRUE(Admit("r", Lane::kDownload).value()->may_leave_downloads());
  EXPECT_FALSE(Admit("r", Lane::kDownload).value()->may_leave_downloads());
}

TEST_F(GateTest, TeamsWorkAtOnceWhileTheyAreReloaded) {
  std::list<std::jthread> threads;
  for (const char* token : {"r", "r", "b", "b"}) {
    threads.emplace_back([&, token] {
      for (int i = 0; i < 40; ++i) {
        const std::unique_ptr<Gate::Pass> pass = Admit(token).value();
        Team& team = pass->team();
        const std::string session = team.tensors().OpenSession();
        const std::string formula = "y[i:4] = f32(i)" + std::string(i % 8, ' ');
        Job job = Job::Admit(team, {.formula = formula}, Wanted).value();
        EXPECT_OK(job.Run(Wanted));
        const std::string handle = AddNamed(team, job.results()[0].tensor, session, "y").value();
        EXPECT_EQ(Read(team, team.tensors().Load(handle, Wanted).value()), Floats({0, 1, 2, 3}));
        team.names().Get("y").IgnoreError();
        EXPECT_OK(team.Free(handle, Wanted));
        team.tensors().CloseSession(session);
      }
    });
  }
  for (int i = 0; i < 100; ++i) {
    shared_.SetTeams({Settings("blue", "b"), Settings("red", "r")});
    gate_.Recheck();
    EXPECT_OK(shared_.CheckHealth());
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  threads.clear();
  EXPECT_EQ(shared_.devices()[0]->memory().used(), 0);
}

}  // namespace
}  // namespace tilepool
