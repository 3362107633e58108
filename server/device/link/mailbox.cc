#include "server/device/link/mailbox.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <ctime>

namespace tilepool {
namespace {

constexpr std::chrono::microseconds kTimeToSpin(2000);
constexpr std::chrono::microseconds kTimeToSpinInBulk(10);
constexpr int kPausesPerYield = 256;
// A wake-up for `is_over` may come just before the sleep.
constexpr timespec kLongestSleep = {.tv_nsec = 100'000'000};

// The standard library's waits are private to a process.
void Futex(std::atomic<uint32_t>& word, int operation, uint32_t value, const timespec* timeout) {
  syscall(SYS_futex, &word, operation, value, timeout, nullptr, 0);
}

void Pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

uint32_t NumberOf(Side side) { return static_cast<uint32_t>(side); }

}  // namespace

bool Mailbox::Send(Side side, std::string_view message, const std::atomic<bool>& is_over) {
  do {
    if (!AwaitTurn(side, is_over)) return false;
    size_ = message.copy(bytes_.data(), bytes_.size());
    message.remove_prefix(std::min(message.size(), bytes_.size()));
    has_more_ = !message.empty();
    PassTurn(side);
  } while (!message.empty());
  return true;
}

bool Mailbox::Receive(Side side, std::string& message, const std::atomic<bool>& is_over) {
  message.clear();
  while (AwaitTurn(side, is_over)) {
    message.append(bytes_.data(), std::min<size_t>(size_, bytes_.size()));
    if (!has_more_) return true;
    PassTurn(side);
  }
  return false;
}

void Mailbox::Wake() { Futex(turn_, FUTEX_WAKE, INT_MAX, nullptr); }

bool Mailbox::AwaitTurn(Side side, const std::atomic<bool>& is_over) {
  const uint32_t own = NumberOf(side);
  if (turn_ == own) return true;
  const auto sleeps_from =
      std::chrono::steady_clock::now() + (is_bulk_ ? kTimeToSpinInBulk : kTimeToSpin);
  while (turn_ != own) {
    if (is_over) return false;
    if (std::chrono::steady_clock::now() < sleeps_from) {
      sched_yield();  // The other side may be waiting for this very processor.
      for (int pause = 0; pause < kPausesPerYield && turn_ != own; ++pause) Pause();
      continue;
    }
    is_asleep_[own] = true;
    Futex(turn_, FUTEX_WAIT, 1 - own, side == Side::kServer ? &kLongestSleep : nullptr);
    is_asleep_[own] = false;
  }
  return true;
}

void Mailbox::PassTurn(Side side) {
  const uint32_t other = 1 - NumberOf(side);
  turn_ = other;
  if (is_asleep_[other]) Wake();
}

}  // namespace tilepool
