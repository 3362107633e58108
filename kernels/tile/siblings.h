// Several sums that share one loop, as a monoid whose terms and totals have a member for each.
#ifndef KERNELS_TILE_SIBLINGS_H_
#define KERNELS_TILE_SIBLINGS_H_

#include "kernels/tile/long_sum.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

template <typename T, int kCount>
struct Each {
  T members[kCount];

  TILE_INLINE T& operator[](int i) { return members[i]; }
  TILE_INLINE const T& operator[](int i) const { return members[i]; }
};

template <typename T, typename... Others>
TILE_INLINE Each<T, 1 + sizeof...(Others)> Together(T first, Others... others) {
  return {{first, others...}};
}

// What `make(i)` gives for each member.
template <int kCount>
TILE_INLINE auto ForEachMember(auto make) {
  Each<decltype(make(0)), kCount> all;
  TILE_UNROLL
  for (int i = 0; i < kCount; ++i) all[i] = make(i);
  return all;
}

template <typename Monoid, int kCount>
struct Siblings {
  using Member = Monoid;
  using Number = Monoid::Number;
  using Position = Monoid::Position;
  using Total = Each<typename Monoid::Total, kCount>;
  static constexpr int kMembers = kCount;

  TILE_INLINE static Total Identity() {
    return ForEachMember<kCount>([](int) TILE_LAMBDA { return Monoid::Identity(); });
  }
  TILE_INLINE static Total Add(Total total, Each<Line<Number>, kCount> terms,
                               Line<Position> position, auto kept) {
    return ForEachMember<kCount>(
        [&](int i) TILE_LAMBDA { return Monoid::Add(total[i], terms[i], position, kept); });
  }
  TILE_INLINE static Total Combine(Total a, Total b) {
    return ForEachMember<kCount>([&](int i) TILE_LAMBDA { return Monoid::Combine(a[i], b[i]); });
  }
  TILE_INLINE static auto Result(Total total) {
    return ForEachMember<kCount>([&](int i) TILE_LAMBDA { return Monoid::Result(total[i]); });
  }
};

// ---- What monoids.h and long_sum.h do with a total, member by member. ----

template <int kDistance, typename T, int kCount>
TILE_INLINE Each<T, kCount> Exchange(Each<T, kCount> total) {
  return ForEachMember<kCount>([&](int i) TILE_LAMBDA { return Exchange<kDistance>(total[i]); });
}

template <typename T, int kCount>
TILE_INLINE void Bank(Each<T, kCount>& total) {
  TILE_UNROLL
  for (T& member : total.members) Bank(member);
}

template <typename T, int kCount>
TILE_INLINE auto Collapse(Each<T, kCount> total) {
  return ForEachMember<kCount>([&](int i) TILE_LAMBDA { return Collapse(total[i]); });
}

template <typename Monoid, int kCount>
struct Collapsed<Siblings<Monoid, kCount>> {
  using Type = Siblings<typename Collapsed<Monoid>::Type, kCount>;
};

template <typename Monoid, int kCount, int kAdds>
class RunCounter<Siblings<Monoid, kCount>, kAdds> : public RunCounter<Monoid, kAdds> {
 public:
  TILE_INLINE explicit RunCounter(i64 turns_done = 0) : RunCounter<Monoid, kAdds>(turns_done) {}
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_SIBLINGS_H_
