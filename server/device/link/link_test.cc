#include <memory>
#include <thread>

#include "gtest/gtest.h"
#include "server/device/link/archive.h"
#include "server/device/link/questions.h"
#include "server/device/link/shared_memory.h"

namespace tilepool {
namespace {

TEST(ArchiveTest, AQuestionComesBackWhole) {
  AskLoad load{.program = 7, .images = {{.id = 9, .bytes = std::string("a\0b", 3)}}};
  const GpuLaunch launch{.passes = {{.threads = 64}},
                         .maps = {{.slot = 2, .dimensions = {{.axis = 1, .size = 5}}}}};
  load.executable.kernels.push_back({.on_target = launch, .left = {1, 0}});
  load.executable.invocations.push_back({.streams = 3, .slots = {"x", "y"}});
  std::string bytes;
  Pack(Question(load), bytes);
  Pack(absl::AbortedError("why"), bytes);

  Unpacker unpacker(bytes);
  const auto found = std::get<AskLoad>(unpacker.Next<Question>());
  EXPECT_EQ(unpacker.Next<absl::Status>(), absl::AbortedError("why"));
  EXPECT_TRUE(unpacker.is_whole());
  EXPECT_EQ(found.images.at(0).bytes, load.images[0].bytes);
  EXPECT_EQ(std::get<GpuLaunch>(found.executable.kernels.at(0).on_target).maps, launch.maps);
  EXPECT_EQ(found.executable.kernels[0].left, (AxisOrder{1, 0}));
  EXPECT_EQ(found.executable.invocations.at(0).streams, 3);
  EXPECT_EQ(found.executable.invocations[0].slots.at(1), "y");
}

TEST(ArchiveTest, BytesThatAreCutShortAreNoticed) {
  std::string bytes;
  Pack(std::vector<std::string>{"first", "second"}, bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    Unpacker unpacker(std::string_view(bytes).substr(0, size));
    unpacker.Next<std::vector<std::string>>();
    EXPECT_FALSE(unpacker.is_whole());
  }
}

TEST(MailboxTest, MessagesOfAnySizePassUntilItIsOver) {
  const auto shared = SharedMemory::Map(SharedMemory::MakeFile().value()).value();
  Mailbox& mailbox = shared->mailboxes[0];
  std::atomic<bool> is_over = false;
  const std::vector<size_t> sizes = {0, 1, 65'536, 65'537, 300'000};
  std::jthread worker([&] {
    std::string message;
    for (size_t i = 0; i < sizes.size(); ++i) {
      mailbox.Receive(Side::kWorker, message, is_over);
      mailbox.Send(Side::kWorker, message + "!", is_over);
    }
  });
  std::string answer;
  for (const size_t size : sizes) {
    std::string question;
    while (question.size() < size) question += static_cast<char>(question.size() % 251);
    ASSERT_TRUE(mailbox.Send(Side::kServer, question, is_over));
    ASSERT_TRUE(mailbox.Receive(Side::kServer, answer, is_over));
    EXPECT_EQ(answer, question + "!");
  }
  worker.join();
  ASSERT_TRUE(mailbox.Send(Side::kServer, "anyone there?", is_over));
  is_over = true;
  EXPECT_FALSE(mailbox.Receive(Side::kServer, answer, is_over));
}

}  // namespace
}  // namespace tilepool
