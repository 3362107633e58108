#include "server/device/cuda/worker_main.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "server/device/cuda/attendant.h"
#include "server/device/link/archive.h"

namespace tilepool {
namespace {

constexpr int kHeartbeatMs = 100;

void Tell(Notice notice, std::string_view text) {
  const std::string packet = static_cast<char>(notice) + std::string(text);
  send(kLifelineDescriptor, packet.data(), packet.size(), MSG_NOSIGNAL);
}

[[noreturn]] void ExitWithFault(std::string_view reason) {
  Tell(Notice::kFault, reason);
  std::_Exit(EXIT_FAILURE);
}

void ServeLane(Attendant& attendant, Mailbox& mailbox, size_t lane) {
  const std::atomic<bool> never = false;
  for (std::string bytes; mailbox.Receive(Side::kWorker, bytes, never);) {
    Unpacker unpacker(bytes);
    attendant.Release(unpacker.Next<std::vector<WorkerId>>());
    auto question = unpacker.Next<Question>();
    if (!unpacker.is_whole()) ExitWithFault("its worker was sent a garbled question");
    bytes.clear();
    const auto answer_it = [&](auto& asked) {
      const auto answer = attendant.Answer(std::move(asked), lane);
      Pack(answer.status(), bytes);
      if (answer.ok()) Pack(*answer, bytes);
    };
    std::visit(answer_it, question);
    mailbox.Send(Side::kWorker, bytes, never);
  }
}

}  // namespace

void ActAsGpuWorker(absl::Span<const std::string_view> arguments) {
  if (arguments.empty() || arguments[0] != kWorkerMode) return;
  // A signal to the whole group must leave the server time to save what is on the GPU.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  prctl(PR_SET_NAME, "tilepool-gpu");
  const auto shared = SharedMemory::Map(File(kSharedMemoryDescriptor));
  if (!shared.ok()) ExitWithFault(shared.status().message());
  SharedMemory& memory = **shared;
  Attendant attendant(memory, {.on_fault = ExitWithFault,
                               .log = [](std::string_view text) { Tell(Notice::kLog, text); }});
  ++memory.heartbeats;
  for (size_t lane = 0; lane < SharedMemory::kLanes; ++lane)
    std::thread(ServeLane, std::ref(attendant), std::ref(memory.mailboxes[lane]), lane).detach();

  for (pollfd lifeline{.fd = kLifelineDescriptor}; poll(&lifeline, 1, kHeartbeatMs) <= 0;)
    ++memory.heartbeats;
  std::quick_exit(EXIT_SUCCESS);
}

}  // namespace tilepool
