// Drives handlers in tests, with no gRPC.

#ifndef SERVER_RPC_TEST_CALL_H_
#define SERVER_RPC_TEST_CALL_H_

#include <string>
#include <vector>

#include "absl/log/check.h"
#include "google/protobuf/text_format.h"
#include "server/rpc/call.h"
#include "server/rpc/encode.h"
#include "server/testing/test_pool.h"

namespace tilepool {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

// Yields the messages that `texts` spell.
inline auto Script(std::vector<std::string> texts) {
  return [texts = std::move(texts),
          next = std::make_shared<size_t>()]<typename Message>(Message& message) {
    if (*next == texts.size()) return false;
    message = Parse<Message>(texts[(*next)++]);
    return true;
  };
}

template <typename Message>
auto CollectInto(std::vector<Message>& messages) {
  return [&messages](const Message& message) {
    EXPECT_LE(message.ByteSizeLong(), kMostMessageBytes);
    messages.push_back(message);
    return absl::OkStatus();
  };
}

class HandlerTest : public PoolTest {
 protected:
  CallNotes notes_;
  const Call call_{.team = team_, .still_wanted = Wanted, .notes = notes_};
};

}  // namespace tilepool

#endif  // SERVER_RPC_TEST_CALL_H_
