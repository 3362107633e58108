#include "client/cpp/internal/session.h"

#include <unistd.h>

#include <set>
#include <utility>

#include "absl/time/clock.h"

namespace tilepool::client::internal {
namespace {

// If Tend has not run for this long, the process may have been stopped.
constexpr absl::Duration kSuspectPause = absl::Seconds(1);
constexpr absl::Duration kResumeInterval = absl::Milliseconds(250);

struct LiveSessions {
  std::atomic<pid_t> process = 0;  // A forked child must not close its parent's.
  std::mutex mutex;
  std::set<const Session*> sessions;
};

LiveSessions& TheLiveSessions() {
  static auto* const live = new LiveSessions;  // It must outlast the static destructors.
  return *live;
}

// `exit` destroys no local. This runs after the program's static destructors, which may use a pool.
[[gnu::destructor]] void CloseLiveSessions() {
  LiveSessions& live = TheLiveSessions();
  if (live.process != getpid()) return;
  const std::scoped_lock lock(live.mutex);
  for (const Session* session : live.sessions) session->Close();
}

}  // namespace

Session::Session(const Channel& channel)
    : channel_(channel), tended_nanos_(absl::GetCurrentTimeNanos()) {
  LiveSessions& live = TheLiveSessions();
  const std::scoped_lock lock(live.mutex);
  if (live.sessions.empty()) live.process = getpid();
  live.sessions.insert(this);
}

Session::~Session() {
  LiveSessions& live = TheLiveSessions();
  if (live.process == getpid()) Close();
  const std::scoped_lock lock(live.mutex);
  live.sessions.erase(this);
}

absl::StatusOr<std::string> Session::Held() {
  WakeIfPaused();
  if (absl::Status status = Resume(/*stop=*/{}); !status.ok()) return status;
  return name();
}

std::string Session::name() const {
  const std::scoped_lock lock(call_mutex_);
  return call_ != nullptr ? call_->session() : "";
}

bool Session::is_held() const {
  const std::scoped_lock lock(call_mutex_);
  return call_ != nullptr && !call_->is_over();
}

void Session::Tend(const std::stop_token& stop, absl::FunctionRef<void()> errand) {
  WakeIfPaused();
  is_tending_ = true;
  if (is_held()) {
    next_attempt_ = absl::InfinitePast();
    errand();
  } else if (!name().empty() && absl::Now() >= next_attempt_) {
    const bool is_revoked = absl::IsUnauthenticated(Resume(stop));
    next_attempt_ = is_revoked ? absl::InfiniteFuture() : absl::Now() + kResumeInterval;
  }
  tended_nanos_ = absl::GetCurrentTimeNanos();
  is_tending_ = false;
}

void Session::Close() const {
  v1::CloseSessionRequest request;
  request.set_session(name());
  if (request.session().empty()) return;
  channel_.CloseSession(request, absl::Now() + kErrandLimit).IgnoreError();
}

// The server may have closed the connection meanwhile, and gRPC not know it yet. A call that can be
// repeated finds that out, in place of one that may write.
void Session::WakeIfPaused() {
  if (is_tending_ || absl::Now() < absl::FromUnixNanos(tended_nanos_) + kSuspectPause) return;
  channel_.GetStatus(absl::Now() + kErrandLimit).IgnoreError();
  tended_nanos_ = absl::GetCurrentTimeNanos();
}

absl::Status Session::Resume(const std::stop_token& stop) {
  const std::scoped_lock resuming(resume_mutex_);
  if (is_held()) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<HoldingCall>> call = channel_.OpenSession(name(), stop);
  if (!call.ok()) return call.status();
  const std::scoped_lock lock(call_mutex_);
  call_ = *std::move(call);
  return absl::OkStatus();
}

}  // namespace tilepool::client::internal
