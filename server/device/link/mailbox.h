// Passes messages between the server and a GPU's worker, through memory that they share.

#ifndef SERVER_DEVICE_LINK_MAILBOX_H_
#define SERVER_DEVICE_LINK_MAILBOX_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tilepool {

enum class Side : uint8_t { kServer, kWorker };

// One thread of each side uses it, and they take turns: the server asks, and the worker answers. It
// starts as zeros.
//
// A side that waits spins for a moment before it sleeps, because a small request is several
// questions in a row, and to wake a thread costs more than any of them.
class Mailbox {
 public:
  // For long transfers, in which both sides have other work for the processors.
  void set_bulk(bool is_bulk) {
    if (is_bulk_ != is_bulk) is_bulk_ = is_bulk;
  }

  // Both give up, and return false, once `is_over`. A message may have any size.
  bool Send(Side side, std::string_view message, const std::atomic<bool>& is_over);
  bool Receive(Side side, std::string& message, const std::atomic<bool>& is_over);

  // Has the server's thread look at its `is_over` now.
  void Wake();

 private:
  bool AwaitTurn(Side side, const std::atomic<bool>& is_over);
  void PassTurn(Side side);

  // A cache line each for what is polled, what seldom changes, and the message.
  alignas(64) std::atomic<uint32_t> turn_;                  // A side.
  alignas(64) std::array<std::atomic<bool>, 2> is_asleep_;  // By side.
  std::atomic<bool> is_bulk_;
  alignas(64) bool has_more_;
  uint32_t size_;
  std::array<char, size_t{64} << 10> bytes_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LINK_MAILBOX_H_
