#include "server/rpc/server.h"

#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "grpcpp/create_channel.h"
#include "server/testing/test_pool.h"
#include "tilepool/v1/tilepool.grpc.pb.h"

namespace tilepool {
namespace {

class ServerTest : public PoolTest {
 protected:
  // Opens a session for as long as `context` lasts, and gives it a tensor.
  auto OpenSession(grpc::ClientContext& context) {
    auto call = stub_->OpenSession(&context, {});
    v1::OpenSessionResponse response;
    EXPECT_TRUE(call->Read(&response));
    EXPECT_OK(team_.tensors().Add(Make(Dtype::kU8, {10}), response.session()));
    return call;
  }

  grpc::Status RunFormula(const std::string& formula, grpc::ClientContext&& context = {}) {
    v1::RunRequest request;
    request.mutable_computation()->set_formula(formula);
    v1::RunResponse response;
    return stub_->Run(&context, request, &response);
  }

  void AwaitNoMemoryUsed() {
    while (memory_used() > 0) std::this_thread::yield();
  }

  std::unique_ptr<Server> server_ =
      Server::Start(pool_, {.address = {.host = "127.0.0.1"}, .only_own_user = true}).value();
  const std::unique_ptr<v1::TilepoolService::Stub> stub_ = v1::TilepoolService::NewStub(
      grpc::CreateChannel(server_->address().ToString(), grpc::InsecureChannelCredentials()));
};

TEST_F(ServerTest, APortInUseIsAnError) {
  for (const bool only_own_user : {false, true}) {
    EXPECT_THAT(
        Server::Start(pool_, {.address = server_->address(), .only_own_user = only_own_user}),
        Fails(absl::StatusCode::kUnavailable, "in use"));
  }
}

TEST_F(ServerTest, ASocketIsNotTakenFromAnotherServerAndGoesWithItsOwn) {
  for (const bool only_own_user : {false, true}) {
    const ServerOptions options{.address = {.path = "server_test.socket"},
                                .only_own_user = only_own_user};
    std::unique_ptr<Server> first = Server::Start(pool_, options).value();
    EXPECT_THAT(Server::Start(pool_, options), Fails(absl::StatusCode::kUnavailable, "in use"));
    EXPECT_TRUE(std::filesystem::exists(options.address.path));
    first.reset();
    EXPECT_FALSE(std::filesystem::exists(options.address.path));
  }
}

TEST_F(ServerTest, ASessionsTensorsGoWithItsCall) {
  grpc::ClientContext context;
  const auto call = OpenSession(context);
  EXPECT_EQ(memory_used(), 10);
  context.TryCancel();
  AwaitNoMemoryUsed();
  EXPECT_EQ(call->Finish().error_code(), grpc::StatusCode::CANCELLED);
}

TEST_F(ServerTest, StopsWithASessionOpenAndAnEndlessRunUnderWay) {
  grpc::ClientContext context;
  const auto call = OpenSession(context);
  std::jthread client(
      [&] { EXPECT_FALSE(RunFormula("y = sum(sin(k), k=1000000000000000)").ok()); });
  while (allotment().account().busy_seconds() == 0) std::this_thread::yield();
  server_.reset();
  EXPECT_FALSE(call->Finish().ok());
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(ServerTest, ADeadlineEndsARun) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  EXPECT_EQ(RunFormula("y = sum(sin(k), k=1000000000000000)", std::move(context)).error_code(),
            grpc::StatusCode::DEADLINE_EXCEEDED);
  AwaitNoMemoryUsed();
}

TEST_F(ServerTest, AnErrorThatQuotesAHugeNameStillArrives) {
  std::string name;
  for (int i = 0; i < 50'000; ++i) name += "é";
  EXPECT_EQ(RunFormula(absl::StrCat("y[i] = ", name, "[i]")).error_code(),
            grpc::StatusCode::INVALID_ARGUMENT);
}

}  // namespace
}  // namespace tilepool
