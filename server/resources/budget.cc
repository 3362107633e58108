#include "server/resources/budget.h"

#include "absl/log/check.h"

namespace tilepool {

Reservation::~Reservation() {
  if (amount_ == 0) return;
  for (Budget* budget = &budget_; budget != nullptr; budget = budget->whole_) {
    budget->used_ -= amount_;
  }
}

Reservation Reservation::Split(int64_t amount) {
  CHECK_LE(amount, amount_);
  amount_ -= amount;
  return {budget_, amount};
}

std::optional<Reservation> Budget::Reserve(int64_t amount) {
  if (!Take(amount)) return std::nullopt;
  return Reservation(*this, amount);
}

bool Budget::Take(int64_t amount) {
  int64_t used = used_;
  do {
    if (amount > 0 && amount > limit_ - used) return false;
  } while (!used_.compare_exchange_weak(used, used + amount));
  if (whole_ == nullptr || whole_->Take(amount)) return true;
  used_ -= amount;
  return false;
}

}  // namespace tilepool
