#include "server/tensors/session.h"

#include <algorithm>

#include "server/tensors/allotment.h"

namespace tilepool {

void Session::Release() {
  --holders_;
  released_ = Clock::now();
}

std::optional<Session::Clock::time_point> Session::lost_since() const {
  return holders_ == 0 ? std::optional(released_) : std::nullopt;
}

Allotment& Session::Settle(Allotment& allotment) {
  if (home_ == nullptr || home_->device().state() == Device::State::kDown) home_ = &allotment;
  return *home_;
}

void Session::Watch(RequestNumber request, std::atomic<bool>& is_abandoned) {
  is_abandoned = HasAbandoned(request);
  watchers_.push_back({.request = request, .is_abandoned = &is_abandoned});
}

void Session::Unwatch(const std::atomic<bool>& is_abandoned) {
  std::erase_if(watchers_, [&](const Watcher& each) { return each.is_abandoned == &is_abandoned; });
}

std::vector<std::string> Session::Abandon(RequestNumber request) {
  if (request == 0 || HasAbandoned(request)) return {};
  if (abandoned_.size() == kRememberedAbandonments) abandoned_.erase(abandoned_.begin());
  abandoned_.push_back(request);
  for (const Watcher& watcher : watchers_) {
    if (watcher.request == request) *watcher.is_abandoned = true;
  }
  std::vector<std::string> made;
  for (auto next = handles_.lower_bound({request, ""});
       next != handles_.end() && next->first == request; ++next) {
    made.push_back(next->second);
  }
  return made;
}

bool Session::HasAbandoned(RequestNumber request) const {
  const auto was_told = [&](const Watcher& each) {
    return each.request == request && *each.is_abandoned;
  };
  return std::ranges::count(abandoned_, request) > 0 || std::ranges::any_of(watchers_, was_told);
}

}  // namespace tilepool
