// Which of a block's accesses happen before which, by vector clocks.

#ifndef TESTS_GPUSIM_MACHINE_ORDERING_H_
#define TESTS_GPUSIM_MACHINE_ORDERING_H_

#include <cstdint>
#include <vector>

namespace gpusim {

// Those who access memory come in groups of 32. Groups 0 and up are the warps, and these are more.
inline constexpr int kWholeWarps = -1;  // Member w is warp w acting as one, as in ldmatrix.
inline constexpr int kMbarriers = -3;   // And -2. A member is the copies that one mbarrier tracks.

// Some lanes of a warp or, if there are none, the warp as one.
struct Actor {
  int warp;
  uint32_t lanes;
};

// Who accessed memory, and when.
struct Stamp {
  uint32_t time;
  uint32_t members;
  int16_t group;
};

// For each member of each group, the time up to which its accesses are known to be over. A second
// half says the same of accesses that a proxy fence has followed. Empty if nothing is known.
using Knowledge = std::vector<uint32_t>;

class Ordering {
 public:
  void Reset(int warps);

  Stamp Now(Actor actor) const;
  Stamp NowFor(int mbarrier) const;
  bool Before(const Stamp& stamp, Actor actor) const;
  bool FencedBefore(const Stamp& stamp, Actor actor) const;

  // Whether a barrier of the whole block has come since.
  bool Settled(const Stamp& stamp) const {
    return stamp.time <= settled_ && stamp.group >= kWholeWarps;
  }

  void Publish(const Stamp& stamp, Knowledge& knowledge);
  void Release(Actor actor, Knowledge& knowledge);
  void Acquire(Actor actor, const Knowledge& knowledge);
  void Learn(int warp, const Stamp& stamp) { Publish(stamp, known_[warp]); }
  void SynchronizeLanes(Actor actor);
  void FenceProxy(Actor actor);
  void Settle() { settled_ = now_++; }

 private:
  // What only some lanes of a warp know, until they meet the others.
  struct Secret {
    uint32_t lanes;
    Knowledge knowledge;
  };

  Knowledge& KnowledgeOf(Actor actor);
  void JoinSecrets(Actor actor, Knowledge& knowledge) const;
  bool Knows(Actor actor, size_t first, uint32_t members, uint32_t time) const;
  static size_t Index(int group, int member) { return (group - kMbarriers) * 32 + member; }
  void Mark(Actor actor, uint32_t* times);

  uint32_t now_ = 1;
  uint32_t settled_ = 0;
  size_t half_ = 0;
  // By warp.
  std::vector<Knowledge> known_;
  std::vector<std::vector<Secret>> secrets_;
};

inline Stamp Ordering::Now(Actor actor) const {
  if (actor.lanes == 0) return {now_, 1U << actor.warp, kWholeWarps};
  return {now_, actor.lanes, static_cast<int16_t>(actor.warp)};
}

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_ORDERING_H_
