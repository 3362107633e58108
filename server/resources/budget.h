// Counts something, such as bytes or calls, against a limit.

#ifndef SERVER_RESOURCES_BUDGET_H_
#define SERVER_RESOURCES_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

namespace tilepool {

class Budget;

// An amount that counts as used until this is destroyed.
class Reservation {
 public:
  Reservation(Reservation&& other) noexcept
      : budget_(other.budget_), amount_(std::exchange(other.amount_, 0)) {}
  Reservation& operator=(Reservation&&) = delete;
  ~Reservation();

  [[nodiscard]] int64_t amount() const { return amount_; }

  // Moves `amount`, which this must hold, into a reservation of its own.
  Reservation Split(int64_t amount);

 private:
  friend class Budget;

  Reservation(Budget& budget, int64_t amount) : budget_(budget), amount_(amount) {}

  Budget& budget_;
  int64_t amount_;
};

// Thread-safe. It must outlive its reservations.
class Budget {
 public:
  // What it counts also counts against `whole`, if there is one.
  explicit Budget(int64_t limit, Budget* whole = nullptr) : limit_(limit), whole_(whole) {}

  // Never waits: gives nothing if the amount is not free now.
  std::optional<Reservation> Reserve(int64_t amount);

  // Takes nothing back from those who hold more.
  void set_limit(int64_t limit) { limit_ = limit; }

  [[nodiscard]] int64_t limit() const { return limit_; }
  [[nodiscard]] int64_t used() const { return used_; }
  // Of its own limit, whatever the whole has left.
  [[nodiscard]] int64_t left() const { return limit_ - used_; }

 private:
  friend class Reservation;

  bool Take(int64_t amount);

  std::atomic<int64_t> limit_;
  Budget* const whole_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_RESOURCES_BUDGET_H_
