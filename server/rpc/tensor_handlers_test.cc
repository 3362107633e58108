#include "server/rpc/tensor_handlers.h"

#include "core/status.h"
#include "server/rpc/status_handler.h"
#include "server/rpc/test_call.h"

namespace tilepool {
namespace {

constexpr const char* kStart = R"(start { array { dtype: DTYPE_U8 shape: [2, 2] data: "a" } })";

class TensorHandlersTest : public HandlerTest {
 protected:
  absl::StatusOr<std::string> PutScript(std::vector<std::string> texts) {
    v1::PutResponse response;
    RETURN_IF_ERROR(HandlePut(call_, Script(std::move(texts)), response));
    return response.tensor().handle();
  }

  std::string Download(const std::string& handle) {
    v1::DownloadRequest request;
    request.set_handle(handle);
    std::vector<v1::DownloadResponse> responses;
    EXPECT_OK(HandleDownload(call_, request, CollectInto(responses)));
    std::string bytes;
    for (const v1::DownloadResponse& response : responses) bytes += std::string(response.data());
    return bytes;
  }
};

TEST_F(TensorHandlersTest, PutCopyViewDownloadAndFree) {
  const std::string first = PutScript({kStart, R"(data: "bc")", R"(data: "d")"}).value();
  const std::string copy =
      PutScript({"start { handle: '" + first + "' tiles { edges: [2, 1] } }"}).value();
  v1::ViewResponse view;
  ASSERT_OK(HandleView(call_, Parse<v1::ViewRequest>("shape: 4 handle: '" + copy + "'"), view));
  EXPECT_EQ(Download(first), "abcd");
  EXPECT_EQ(Download(copy), "abcd");

  v1::FreeResponse freed;
  const std::string handles = "handles: ['" + first + "', 'gone'] dropped: '" + copy + "'";
  EXPECT_OK(HandleFree(call_, Parse<v1::FreeRequest>(handles), freed));
  EXPECT_EQ(Download(view.tensor().handle()), "acbd");
  v1::GetStatusResponse status;
  HandleGetStatus(pool_, team_, status);
  EXPECT_EQ(status.memory_used(), 4);
  EXPECT_EQ(status.devices(0).memory_limit(), kMemoryLimit);
}

TEST_F(TensorHandlersTest, NamesComeInPages) {
  for (int i = 0; i < 1500; ++i) {
    ASSERT_OK(AddNamed(team_, Make(Dtype::kU8, {0}), "", std::to_string(10'000 + i)));
  }
  v1::ListTensorsResponse first;
  v1::ListTensorsResponse second;
  ASSERT_OK(HandleListTensors(call_, {}, first));
  ASSERT_OK(HandleListTensors(call_, Parse<v1::ListTensorsRequest>("after: '11023'"), second));
  EXPECT_EQ(first.tensors().rbegin()->name(), "11023");
  EXPECT_TRUE(first.has_more());
  EXPECT_EQ(second.tensors_size(), 1500 - 1024);
  EXPECT_FALSE(second.has_more());
}

TEST_F(TensorHandlersTest, AMalformedPutLeavesNothingBehind) {
  EXPECT_THAT(PutScript({}), IsInvalid("must begin with a start"));
  EXPECT_THAT(PutScript({"data: 'a'"}), IsInvalid("must begin with a start"));
  EXPECT_THAT(PutScript({"start {}"}), IsInvalid("an array or a handle"));
  EXPECT_THAT(PutScript({kStart, kStart}), IsInvalid("only data"));
  EXPECT_THAT(PutScript({kStart, "data: 'bc'"}), IsInvalid("only 3"));
  EXPECT_THAT(PutScript({kStart, "data: 'bcde'"}), IsInvalid("at least 5"));
  EXPECT_THAT(PutScript({"start { handle: 'h' }", "data: 'a'"}), IsInvalid("nothing after"));
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(TensorHandlersTest, ALargePutIsRefusedBeforeItsDataIsRead) {
  EXPECT_THAT(PutScript({"start { array { dtype: DTYPE_F64 shape: 100000000 } }", "not read"}),
              Fails(absl::StatusCode::kResourceExhausted, "800000000 bytes"));
}

}  // namespace
}  // namespace tilepool
