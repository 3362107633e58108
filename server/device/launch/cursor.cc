#include "server/device/launch/cursor.h"

#include <algorithm>

namespace tilepool {

Cursor::Cursor(const Executable& executable, const Bindings& bindings)
    : executable_(executable), saves_(bindings.saves), end_(executable.first_restore) {
  if (bindings.undoes) {
    const auto reached = absl::MakeSpan(executable.invocations).first(*bindings.undoes);
    end_ = executable.invocations.size();
    position_ = loop_begin_ = end_ - std::ranges::count(reached, Duty::kSaves, &Invocation::duty);
  }
  SkipIdle();
}

int64_t Cursor::block_start() const {
  const std::optional<BlockLoop>& loop = invocation().loop;
  return loop ? loop->StartOf(block_) : 0;
}

void Cursor::Next() {
  Advance();
  SkipIdle();
}

double Cursor::Progress(double part) const {
  if (done()) return 1;
  const double own = Computes(invocation().duty) ? executable_.KernelOf(invocation()).cost : 0;
  return executable_.cost > 0 ? std::min((cost_done_ + (part * own)) / executable_.cost, 1.0) : 0;
}

void Cursor::Advance() {
  const Invocation& last = invocation();
  if (Computes(last.duty)) cost_done_ += executable_.KernelOf(last).cost;
  ++position_;
  if (last.loop && !last.loop->closes) return;
  if (last.loop && ++block_ < last.loop->blocks()) {
    position_ = loop_begin_;
  } else {
    block_ = 0;
    loop_begin_ = position_;
  }
}

void Cursor::SkipIdle() {
  while (!done() && (executable_.KernelOf(invocation()).is_empty() ||
                     (invocation().duty == Duty::kSaves && !saves_)))
    Advance();
}

}  // namespace tilepool
