#include "tests/gpusim/machine/ordering.h"

#include <algorithm>
#include <bit>

#include "tests/gpusim/machine/lanes.h"

namespace gpusim {
namespace {

void Join(uint32_t* __restrict into, const uint32_t* __restrict from, size_t size) {
  for (size_t i = 0; i < size; ++i) into[i] = std::max(into[i], from[i]);
}

bool Covers(const uint32_t* times, uint32_t members, uint32_t time) {
  for (; members; members &= members - 1) {
    if (times[FirstLane(members)] < time) return false;
  }
  return true;
}

}  // namespace

void Ordering::Reset(int warps) {
  now_ = 1;
  settled_ = 0;
  half_ = Index(warps, 0);
  known_.resize(warps);
  secrets_.assign(warps, {});
  for (Knowledge& knowledge : known_) knowledge.assign(2 * half_, 0);
}

Stamp Ordering::NowFor(int mbarrier) const {
  return {now_, 1U << mbarrier % 32, static_cast<int16_t>(kMbarriers + mbarrier / 32 % 2)};
}

bool Ordering::Before(const Stamp& stamp, Actor actor) const {
  if (Settled(stamp)) return true;
  uint32_t others = stamp.members;
  if (stamp.group == actor.warp && std::has_single_bit(actor.lanes)) others &= ~actor.lanes;
  return Knows(actor, Index(stamp.group, 0), others, stamp.time);
}

bool Ordering::FencedBefore(const Stamp& stamp, Actor actor) const {
  return Knows(actor, half_ + Index(stamp.group, 0), stamp.members, stamp.time);
}

bool Ordering::Knows(Actor actor, size_t first, uint32_t members, uint32_t time) const {
  if (Covers(&known_[actor.warp][first], members, time)) return true;
  uint32_t unaware = actor.lanes != 0 ? actor.lanes : kAllLanes;
  for (const Secret& secret : secrets_[actor.warp]) {
    if (Covers(&secret.knowledge[first], members, time)) unaware &= ~secret.lanes;
  }
  return unaware == 0;
}

Knowledge& Ordering::KnowledgeOf(Actor actor) {
  if (actor.lanes == kAllLanes) return known_[actor.warp];
  std::vector<Secret>& secrets = secrets_[actor.warp];
  const auto found = std::ranges::find(secrets, actor.lanes, &Secret::lanes);
  if (found != secrets.end()) return found->knowledge;
  return secrets.emplace_back(actor.lanes, Knowledge(2 * half_)).knowledge;
}

void Ordering::JoinSecrets(Actor actor, Knowledge& knowledge) const {
  for (const Secret& secret : secrets_[actor.warp]) {
    if ((secret.lanes & actor.lanes) != 0 && &secret.knowledge != &knowledge)
      Join(knowledge.data(), secret.knowledge.data(), knowledge.size());
  }
}

void Ordering::Mark(Actor actor, uint32_t* times) {
  for (const int lane : Each(actor.lanes)) times[Index(actor.warp, lane)] = now_;
  times[Index(kWholeWarps, actor.warp)] = now_++;
}

void Ordering::Publish(const Stamp& stamp, Knowledge& knowledge) {
  knowledge.resize(2 * half_);
  for (const int member : Each(stamp.members)) {
    uint32_t& time = knowledge[Index(stamp.group, member)];
    time = std::max(time, stamp.time);
  }
  ++now_;
}

void Ordering::Release(Actor actor, Knowledge& knowledge) {
  knowledge.resize(2 * half_);
  Join(knowledge.data(), known_[actor.warp].data(), knowledge.size());
  JoinSecrets(actor, knowledge);
  Mark(actor, knowledge.data());
}

void Ordering::Acquire(Actor actor, const Knowledge& knowledge) {
  Join(KnowledgeOf(actor).data(), knowledge.data(), knowledge.size());
}

void Ordering::SynchronizeLanes(Actor actor) {
  Knowledge& knowledge = KnowledgeOf(actor);
  JoinSecrets(actor, knowledge);
  Mark(actor, knowledge.data());
  if (actor.lanes == kAllLanes) secrets_[actor.warp].clear();
}

// The fence follows all that its lanes know of.
void Ordering::FenceProxy(Actor actor) {
  uint32_t* fenced = KnowledgeOf(actor).data() + half_;
  Join(fenced, known_[actor.warp].data(), half_);
  for (const Secret& secret : secrets_[actor.warp]) {
    if ((secret.lanes & actor.lanes) != 0) Join(fenced, secret.knowledge.data(), half_);
  }
  Mark(actor, fenced);
}

}  // namespace gpusim
