#include <list>
#include <thread>

#include "server/execution/job.h"
#include "server/tensors/saving.h"
#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

// For TSan, mostly. The quota holds a few of the tensors, so they keep being unloaded.
TEST_F(PoolTest, StoredTensorsAreUsedSavedAndReplacedAtOnce) {
  constexpr int kThreads = 4;
  const Pool pool(OneCpu(), std::vector<TeamSettings>{{.name = "red", .memory = 6 * kThreads * 16}},
                  DataDir::Open(testing::TempDir() + "tensors").value());
  Team& team = *pool.teams()[0];
  const auto work = [&](int thread) {
    for (int round = 0; round < 12; ++round) {
      const std::string name = std::to_string((10 * thread) + (round % 10));
      const std::string ones = Floats({1, 1, 1, 1});
      const TensorType type{.layout = Layout::Dense({4}).value()};
      const Tensor tensor = MakeTensor(*team.allotments()[0], type, Wanted).value();
      ASSERT_OK(TensorWriter(tensor, "").Append(ones, Wanted));
      Naming naming = team.names().Begin(name, tensor).value();
      ASSERT_OK(naming.Append(absl::Cord(ones)));
      ASSERT_OK(naming.Finish());
      const Resident named(team.names().Put(std::move(naming), tensor).value());
      const std::string handle = team.tensors().Add(named, "").value();
      const Computation write{.formula = "x[i] += 1",
                              .request = {.inputs = {{.name = "x"}}},
                              .residents = {{.input = 0, .handle = handle}}};
      ASSERT_OK(Job::Admit(team, write, Wanted).value().Run(Wanted));
      ASSERT_OK(Save(team.names(), team.storage_locks(), {name}, Wanted));
      ASSERT_OK(Restore(team.names(), name, Wanted));
      team.tensors().Drop(handle);
      const Resident first(team.names().Get(std::to_string(10 * thread)).value());
      EXPECT_EQ(Read(team, first.Load(Wanted).value()), Floats({2, 2, 2, 2}));
    }
  };
  std::list<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
  threads.clear();
  EXPECT_EQ(team.names().count(), 10 * kThreads);
}

}  // namespace
}  // namespace tilepool
