#include "server/execution/job.h"

#include <atomic>
#include <future>
#include <mutex>

#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

// Adds to its resident input x, for far longer than any test lasts.
constexpr std::string_view kEndless = "x[i] += sum(sin(i + k), k=1000000000000000)";

// The handles must outlive the computation.
Computation Over(std::string_view formula,
                 const std::vector<std::pair<std::string, std::string_view>>& residents) {
  Computation computation{.formula = formula};
  for (const auto& [name, handle] : residents) {
    const auto position = static_cast<int>(computation.residents.size());
    computation.residents.push_back({.input = position, .handle = handle});
    computation.request.inputs.push_back({.name = name});
  }
  return computation;
}

class JobTest : public PoolTest {
 protected:
  Job Admit(Computation computation) {
    return Job::Admit(team_, std::move(computation), Wanted).value();
  }

  const std::string x_ = AddVector({1, 2, 3, 4});
};

TEST_F(JobTest, AfterItsRunAJobHoldsOnlyItsResults) {
  Computation computation = Over("t[i] = x[i] * u[i]; y[i] = t[i] / sum(t[i], i)", {{"x", x_}});
  computation.request.inputs.push_back(
      {.name = "u", .value = TensorType{.layout = Layout::Dense({4}).value()}});
  Job job = Admit(std::move(computation));
  ASSERT_OK(TensorWriter(job.input(1), "u").Append(Floats({4, 2, 0, 2}), Wanted));
  ASSERT_OK(job.Run(Wanted));
  ASSERT_EQ(job.results().size(), 1);
  EXPECT_EQ(job.results()[0].fate, Job::Fate::kSent);
  EXPECT_EQ(Read(job.results()[0].tensor), Floats({0.25, 0.25, 0, 0.5}));
  EXPECT_EQ(memory_used(), 32);
  EXPECT_GT(allotment().account().busy_seconds(), 0);
}

TEST_F(JobTest, AWriteThroughAViewSeesTheOldValuesAndChangesTheTensor) {
  const ViewDescription backwards{.shape = {4}, .strides = {-1}, .offset = 3};
  const std::string view =
      team_.tensors()
          .Add(MakeView(team_.tensors().Load(x_, Wanted).value(), backwards).value(), "")
          .value();
  Job job = Admit(Over("v[i] = x[i]", {{"x", x_}, {"v", view}}));
  ASSERT_OK(job.Run(Wanted));
  EXPECT_EQ(job.results()[0].fate, Job::Fate::kResident);
  EXPECT_EQ(job.results()[0].handle, view);
  EXPECT_EQ(Read(x_), Floats({4, 3, 2, 1}));
}

TEST_F(JobTest, AnInputThatIsFreedAfterAdmissionStillServes) {
  Job job = Admit(Over("y[i] = x[i] + 1", {{"x", x_}}));
  EXPECT_OK(team_.tensors().Free(x_));
  ASSERT_OK(job.Run(Wanted));
  EXPECT_EQ(Read(job.results()[0].tensor), Floats({2, 3, 4, 5}));
  EXPECT_EQ(memory_used(), 16);
}

TEST_F(JobTest, TooMuchMemoryIsRefusedBeforeAnythingIsCompiled) {
  for (const std::string_view formula :
       {"y[i:20000000] = f32(i)", "t[i:20000000] = f32(i); y[j] = t[i64(x[j])]"}) {
    EXPECT_THAT(Job::Admit(team_, Over(formula, {{"x", x_}}), Wanted),
                Fails(absl::StatusCode::kResourceExhausted, "64 MiB"));
  }
  EXPECT_EQ(compilations(), 0);
  EXPECT_EQ(memory_used(), 16);
}

TEST_F(JobTest, BadNamesAreRefused) {
  const Computation good = Over("y[i] = x[i]", {{"x", x_}});
  Computation bad = good;
  bad.keep = {"z"};
  EXPECT_THAT(Job::Admit(team_, bad, Wanted), IsInvalid("cannot keep z"));
  bad.keep = {"y"};
  bad.session = "gone";
  EXPECT_THAT(Job::Admit(team_, bad, Wanted), Fails(absl::StatusCode::kNotFound, "session"));
  bad = good;
  bad.device = "cuda:0";
  EXPECT_THAT(Job::Admit(team_, bad, Wanted), IsInvalid("this server has cpu"));
  EXPECT_THAT(Job::Admit(team_, Over("y[i] = x[i]", {{"x", "gone"}}), Wanted),
              Fails(absl::StatusCode::kNotFound, "input x"));
}

TEST_F(JobTest, AnEndlessWriteSharesTheDeviceButNotItsTensorAndCanBeCancelled) {
  std::promise<void> started;
  std::once_flag once;
  const auto hear = [&](absl::Span<const FinishedTile>, double) {
    std::call_once(once, [&] { started.set_value(); });
    return absl::OkStatus();
  };
  std::atomic<bool> is_wanted = true;
  std::future<absl::Status> endless = std::async(std::launch::async, [&] {
    const Job::Listener listener{.wants_progress = true, .hear = hear};
    return Admit(Over(kEndless, {{"x", x_}}))
        .Run([&] { return is_wanted ? Wanted() : Unwanted(); }, &listener);
  });
  started.get_future().wait();

  const std::string other = AddVector({5, 6, 7, 8});
  EXPECT_OK(Admit(Over("y[i] = x[i]", {{"x", other}})).Run(Wanted));
  EXPECT_EQ(Admit(Over("y[i] = x[i]", {{"x", x_}})).Run(Unwanted), Unwanted());
  is_wanted = false;
  EXPECT_EQ(endless.get(), Unwanted());
  EXPECT_OK(Admit(Over("y[i] = x[i]", {{"x", x_}})).Run(Wanted));
  EXPECT_EQ(memory_used(), 32);
}

TEST_F(JobTest, FreeWaitsForARequestThatHasTheTensorLocked) {
  const auto free_input = [&](absl::Span<const FinishedTile>, double) {
    return team_.Free(x_, Unwanted);
  };
  const Job::Listener listener{.wants_progress = true, .hear = free_input};
  EXPECT_EQ(Admit(Over("y[i] = x[i]", {{"x", x_}})).Run(Wanted, &listener), Unwanted());
  EXPECT_EQ(memory_used(), 0);
  EXPECT_OK(team_.Free(AddVector({1}), Unwanted));
}

TEST_F(JobTest, AListenerDoesNotHoldTheDevice) {
  const auto run_another = [&](absl::Span<const FinishedTile>, double) {
    return Admit(Over("y[i] = x[i]", {{"x", x_}})).Run(Wanted);
  };
  const Job::Listener listener{.wants_progress = true, .hear = run_another};
  EXPECT_OK(Admit(Over("y[i] = x[i]", {{"x", x_}})).Run(Wanted, &listener));
}

}  // namespace
}  // namespace tilepool
