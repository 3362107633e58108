// Lets calls in: finds their team, counts them against its limits, and can end them.

#ifndef SERVER_TEAMS_GATE_H_
#define SERVER_TEAMS_GATE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/resources/budget.h"
#include "server/resources/mutex.h"
#include "server/teams/pool.h"

namespace tilepool {

// Thread-safe. It must outlive its passes.
class Gate {
 public:
  using Clock = std::chrono::steady_clock;

  enum class Lane : uint8_t {
    kWork,      // It computes or uploads.
    kRun,       // It is work, and may leave results that are too large for its response.
    kDownload,  // It is work too, but may fetch a result while the server drains.
    kErrand,
    kSession,
  };

  // Ends a call, which is to fail with the status. It must not wait, nor call the gate.
  using Cancel = std::function<void(const absl::Status&)>;

  // A call holds one until its last byte is sent.
  class Pass {
   public:
    Pass(Gate& gate, Team& team, Lane lane, Reservation place)
        : gate_(gate), team_(team), lane_(lane), place_(std::move(place)) {}
    ~Pass();

    [[nodiscard]] Team& team() const { return team_; }

    // While this is set, the call's client may have to come back to download results.
    std::atomic<bool>& may_leave_downloads() { return may_leave_downloads_; }

   private:
    friend class Gate;

    Gate& gate_;
    Team& team_;
    const Lane lane_;
    const Reservation place_;
    std::atomic<bool> may_leave_downloads_ = lane_ == Lane::kRun;
    std::optional<TokenHash> token_;
    Cancel cancel_;
    std::list<Pass*>::iterator position_;
  };

  struct Entry {
    Team* team = nullptr;  // Whenever the token is good, even if the call is refused.
    absl::StatusOr<std::unique_ptr<Pass>> pass;
  };

  explicit Gate(Pool& pool) : pool_(pool) {}

  // A gate for callers who belong to no team, whatever their token. It refuses them with `refusal`.
  Gate(Pool& pool, std::string refusal) : pool_(pool), refusal_(std::move(refusal)) {}

  // `authorization` is the header's value, or empty. No error quotes it.
  Entry Admit(std::string_view authorization, Lane lane, Cancel cancel);

  // Ends the calls whose token is no longer their team's.
  void Recheck();

  // Refuses new work from now on.
  void Drain();
  // Fails once it is draining, for a call that goes on taking new work.
  [[nodiscard]] absl::Status CheckTakesWork() const;

  // A client is about to come back for so many results. A drain waits a moment for each.
  void ExpectDownloads(int64_t count);
  // Whether the calls under way need no later ones, so that clients may be sent elsewhere.
  [[nodiscard]] bool can_send_clients_away() const;
  [[nodiscard]] bool is_idle() const;

  // Ends the calls that hold sessions, so that their clients hold them wherever they go next.
  void EndSessionCalls();

  // Ends every call with `cause`, and refuses all later ones with it.
  void Close(const absl::Status& cause);

 private:
  Pool& pool_;
  const std::optional<std::string> refusal_;

  mutable Mutex mutex_;
  std::list<Pass*> passes_ ABSL_GUARDED_BY(mutex_);
  int64_t working_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t downloads_due_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point busy_until_ ABSL_GUARDED_BY(mutex_);  // By when the next must come.
  bool is_draining_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> closed_by_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilepool

#endif  // SERVER_TEAMS_GATE_H_
