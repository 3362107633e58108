#include "server/device/launch/cursor.h"

#include <algorithm>

namespace tilepool {

Cursor::Cursor(const Plan& plan, const Bindings& bindings)
    : plan_(plan), saves_(bindings.saves), end_(plan.first_restore) {
  if (bindings.undoes) {
    const auto reached = absl::MakeSpan(plan.dispatches).first(*bindings.undoes);
    end_ = plan.dispatches.size();
    position_ = loop_begin_ = end_ - std::ranges::count(reached, Duty::kSaves, &Dispatch::duty);
  }
  SkipIdle();
}

int64_t Cursor::block_start() const {
  const std::optional<BlockLoop>& loop = dispatch().loop;
  return loop ? loop->StartOf(block_) : 0;
}

void Cursor::Next() {
  Advance();
  SkipIdle();
}

double Cursor::Progress(double part) const {
  if (done()) return 1;
  const double own = dispatch().computes() ? plan_.KernelOf(dispatch()).schedule().cost : 0;
  return plan_.cost > 0 ? std::min((cost_done_ + (part * own)) / plan_.cost, 1.0) : 0;
}

void Cursor::Advance() {
  const Dispatch& last = dispatch();
  if (last.computes()) cost_done_ += plan_.KernelOf(last).schedule().cost;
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
  while (!done() && (plan_.KernelOf(dispatch()).launcher().tiles() == 0 ||
                     (dispatch().duty == Duty::kSaves && !saves_)))
    Advance();
}

}  // namespace tilepool
