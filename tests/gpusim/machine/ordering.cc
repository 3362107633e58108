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
  for (Knowledge& knowledge : known_) knowledge.assign(2 * half_, 0);
}

Stamp Ordering::NowFor(int mbarrier) const {
  return {now_, 1U << mbarrier % 32, static_cast<int16_t>(kMbarriers + mbarrier / 32 % 2)};
}

bool Ordering::Before(const Stamp& stamp, Actor actor) const {
  if (Settled(stamp)) return true;
  uint32_t others = stamp.members;
  if (stamp.group == actor.warp && std::has_single_bit(actor.lanes)) others &= ~actor.lanes;
  return Covers(&known_[actor.warp][Index(stamp.group, 0)], others, stamp.time);
}

bool Ordering::FencedBefore(const Stamp& stamp, Actor actor) const {
  return Covers(&known_[actor.warp][half_ + Index(stamp.group, 0)], stamp.members, stamp.time);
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
  Mark(actor, knowledge.data());
}

void Ordering::Acquire(int warp, const Knowledge& knowledge) {
  Join(known_[warp].data(), knowledge.data(), knowledge.size());
}

void Ordering::SynchronizeLanes(Actor actor) { Mark(actor, known_[actor.warp].data()); }

void Ordering::FenceProxy(Actor actor) {
  uint32_t* times = known_[actor.warp].data();
  Join(times + half_, times, half_);
  Mark(actor, times + half_);
}

}  // namespace gpusim
