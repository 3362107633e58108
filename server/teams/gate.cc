#include "server/teams/gate.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "server/resources/overload.h"

namespace tilepool {
namespace {

constexpr std::chrono::milliseconds kTimeToStartDownload(500);
constexpr int64_t kMostDownloadsDue = 1024;

std::optional<TokenHash> TokenIn(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) return std::nullopt;
  return HashOf(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
}

bool IsWork(Gate::Lane lane) { return lane != Gate::Lane::kErrand && lane != Gate::Lane::kSession; }

absl::StatusOr<Reservation> TakePlace(Team& team, Gate::Lane lane) {
  const bool is_session = lane == Gate::Lane::kSession;
  Budget& calls = IsWork(lane) ? team.load().work : team.load().errands;
  Budget& budget = is_session ? team.load().sessions : calls;
  if (std::optional<Reservation> place = budget.Reserve(1)) return *std::move(place);
  return Overloaded(absl::StrFormat("team %s has reached its limit of %d %s", team.name(),
                                    budget.limit(), is_session ? "sessions" : "calls at once"));
}

}  // namespace

Gate::Pass::~Pass() {
  const MutexLock lock(gate_.mutex_);
  gate_.passes_.erase(position_);
  if (IsWork(lane_)) --gate_.working_;
  if (lane_ == Lane::kDownload && may_leave_downloads_)
    gate_.busy_until_ = Clock::now() + kTimeToStartDownload;
}

Gate::Entry Gate::Admit(std::string_view authorization, Lane lane, Cancel cancel) {
  if (refusal_) return {.pass = absl::UnauthenticatedError(*refusal_)};
  Team* team = pool_.open_team();
  const std::optional<TokenHash> token = team == nullptr ? TokenIn(authorization) : std::nullopt;
  // The token is looked up under the lock, so that a Recheck cannot miss this call.
  const MutexLock lock(mutex_);
  if (token) team = pool_.TeamOf(*token);
  const auto refuse = [&](absl::Status cause) {
    return Entry{.team = team, .pass = std::move(cause)};
  };
  if (team == nullptr) {
    return refuse(absl::UnauthenticatedError(
        token ? "the token is not one of any team's"
              : "this server needs a team's token: set TILEPOOL_TOKEN, or send the header "
                "\"authorization: Bearer TOKEN\""));
  }
  if (closed_by_) return refuse(absl::Status(closed_by_->code(), closed_by_->message()));
  if (is_draining_ && lane != Lane::kDownload && lane != Lane::kErrand) {
    return refuse(Draining());
  }
  absl::StatusOr<Reservation> place = TakePlace(*team, lane);
  if (!place.ok()) return refuse(place.status());

  auto pass = std::make_unique<Pass>(*this, *team, lane, *std::move(place));
  pass->token_ = token;
  pass->cancel_ = std::move(cancel);
  pass->position_ = passes_.insert(passes_.end(), pass.get());
  if (IsWork(lane)) ++working_;
  if (lane == Lane::kDownload && downloads_due_ > 0)
    pass->may_leave_downloads_ = --downloads_due_ > 0;
  return {.team = team, .pass = std::move(pass)};
}

void Gate::Recheck() {
  const MutexLock lock(mutex_);
  for (const Pass* pass : passes_) {
    if (pass->token_ && pool_.TeamOf(*pass->token_) != &pass->team_) {
      pass->cancel_(absl::UnauthenticatedError("the token has been revoked"));
    }
  }
}

void Gate::Drain() {
  const MutexLock lock(mutex_);
  is_draining_ = true;
}

absl::Status Gate::CheckTakesWork() const {
  const MutexLock lock(mutex_);
  return is_draining_ ? Draining() : absl::OkStatus();
}

void Gate::ExpectDownloads(int64_t count) {
  const MutexLock lock(mutex_);
  downloads_due_ = std::min<int64_t>(downloads_due_ + count, kMostDownloadsDue);
  busy_until_ = Clock::now() + kTimeToStartDownload;
}

bool Gate::can_send_clients_away() const {
  const MutexLock lock(mutex_);
  return Clock::now() >= busy_until_ && std::ranges::none_of(passes_, [](const Pass* pass) {
           return pass->may_leave_downloads_.load();
         });
}

void Gate::EndSessionCalls() {
  const MutexLock lock(mutex_);
  for (const Pass* pass : passes_) {
    if (pass->lane_ == Lane::kSession) pass->cancel_(Draining());
  }
}

bool Gate::is_idle() const {
  const MutexLock lock(mutex_);
  return working_ == 0 && Clock::now() >= busy_until_;
}

void Gate::Close(const absl::Status& cause) {
  const MutexLock lock(mutex_);
  if (closed_by_) return;
  closed_by_ = cause;
  for (const Pass* pass : passes_) pass->cancel_(cause);
}

}  // namespace tilepool
