#include "kernels/jit/subprocess.h"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/jit/file.h"

namespace tilepool {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(RunCommandTest, PassesArgumentsUntouched) {
  EXPECT_EQ(RunCommand({.arguments = {"/bin/echo", "$HOME; *"}}).value().output, "$HOME; *\n");
}

TEST(RunCommandTest, AFailureQuotesTheDiagnostics) {
  EXPECT_THAT(RunCommand({.arguments = {"/bin/cat", "/no/such/file"}}).status().message(),
              AllOf(HasSubstr("exited with 1"), HasSubstr("/no/such/file")));
  EXPECT_THAT(RunCommand({.arguments = {"/no/such/tool"}}).status().message(),
              HasSubstr("could not be started"));
}

TEST(RunCommandTest, EndsAChildThatRunsTooLong) {
  const Command command{.arguments = {"/bin/sleep", "1000"},
                        .time_limit = std::chrono::milliseconds(20)};
  EXPECT_EQ(RunCommand(command).status().code(), absl::StatusCode::kResourceExhausted);
}

TEST(RunCommandTest, ARequestToStopEndsTheChild) {
  std::stop_source source;
  const std::jthread stopper([&] { source.request_stop(); });
  const Command command{.arguments = {"/bin/sleep", "1000"}, .stop = source.get_token()};
  EXPECT_EQ(RunCommand(command).status().code(), absl::StatusCode::kCancelled);
}

TEST(RunCommandTest, CapsMemory) {
  const Command command{.arguments = {"/bin/cat", "/proc/self/limits"}, .memory_limit = 1 << 30};
  EXPECT_THAT(RunCommand(command).value().output, ContainsRegex("address space +1073741824"));
}

TEST(RunCommandTest, OnlyNamedFilesAreInherited) {
  const File original = File::InMemory("text").value();
  const File file(dup(original.descriptor()));  // Without close-on-exec.
  Command command{.arguments = {"/bin/cat", file.path()}};
  EXPECT_FALSE(RunCommand(command).ok());
  command.descriptors = {file.descriptor()};
  EXPECT_EQ(RunCommand(command).value().output, "text");
}

TEST(RunCommandTest, BlockedSignalsAreNotInherited) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  EXPECT_THAT(RunCommand({.arguments = {"/bin/cat", "/proc/self/status"}}).value().output,
              HasSubstr("SigBlk:\t0000000000000000"));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace
}  // namespace tilepool
