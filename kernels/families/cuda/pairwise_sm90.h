// The main loop for the wgmma leaf of a pairwise kernel whose scores weigh its values as they are,
// such as attention's gradient. The last four warps of a cube only fill stages. While one plane
// finds its weights, the other has the tensor cores.
//
// Its plan has what pairwise.h, channel.h, tickets.h and tma_drain.h list, and:
//
//   Values        which may be SameAs one dot's keys, and then have no stage of their own
//   OtherValues   if it has two sums. They are SameAs too, and its Score gives a weight for each
//   KeyNumber     one of the kKeyNumbers numbers that Score takes of each key

#ifndef KERNELS_FAMILIES_CUDA_PAIRWISE_SM90_H_
#define KERNELS_FAMILIES_CUDA_PAIRWISE_SM90_H_

#include "kernels/tile/cuda/channel.h"
#include "kernels/tile/cuda/tickets.h"
#include "kernels/tile/cuda/tma_drain.h"
#include "kernels/tile/cuda/weighted_sums.h"
#include "kernels/tile/cuda/wgmma.h"

namespace tilepool::tile {

// The fillers evaluate the key numbers, so that no plane waits for a load.
template <typename Plan>
class KeyNumberChannel {
 public:
  TILE_INLINE explicit KeyNumberChannel(u32 barriers) : ring_(barriers) {
    ring_.Initialize(kFillers, Plan::kMergeThreads / kPlaneThreads);
  }

  TILE_INLINE void Send(Plan& plan, const TensorMap* const* /*maps*/, const Point<Plan>& step,
                        const Point<Plan>& end) {
    const u32 key = (threadIdx.x - Plan::kMergeThreads) % kKeys;
    const Point<Plan> at =
        Clamped<Plan, Plan::kReduced>(Moved<Plan::kReduced, Plan::kBlock>(step, key), step, end);
    f32 numbers[Plan::kKeyNumbers];
    Unroll<Plan::kKeyNumbers>([&](auto i) TILE_LAMBDA { numbers[i] = plan.KeyNumber(i, at); });
    ring_.AwaitEmpty();
    if (threadIdx.x - Plan::kMergeThreads < kKeys) {
      TILE_UNROLL
      for (int i = 0; i < Plan::kKeyNumbers; ++i)
        WriteShared(Address() + (4 * ((i * kKeys) + key)), Bits<4>{{BitCast<u32>(numbers[i])}});
    }
    ring_.full().Arrive();
    ring_.Next();
  }

  // Returns where they are.
  [[nodiscard]] TILE_INLINE u32 Receive() const {
    ring_.AwaitFull();
    return Address();
  }
  TILE_INLINE void Release() {
    __syncwarp();
    ring_.empty().ArriveAsWarp();
    ring_.Next();
  }

 private:
  static constexpr int kFillers = Plan::kThreads - Plan::kMergeThreads;
  static constexpr int kKeys = Plan::Keys::kWidth;
  static_assert(kKeys <= kFillers);

  // They follow the barriers.
  [[nodiscard]] TILE_INLINE u32 Address() const {
    constexpr u32 kFirst = Plan::kBarriersOffset + PairwiseBarrierBytes(Plan::kStages);
    return SharedMemory() + kFirst + (ring_.stage() * Plan::kKeyNumbers * kKeys * 4);
  }

  Ring<Plan::kStages> ring_;
};

template <typename Plan>
struct OtherChannels {
  NoChannel other_queries{0};
  NoChannel other_keys{0};
};

template <HasTwoDots Plan>
struct OtherChannels<Plan> {
  Channel<Plan, typename Plan::OtherQueries, 1> other_queries{Rings<Plan>::OfQueries(1)};
  Channel<Plan, typename Plan::OtherKeys, Plan::kStages> other_keys{Rings<Plan>::OfSteps(1)};
};

template <bool kIsThere, typename Wanted>
struct IfThere : Wanted {
  using Wanted::Wanted;
};
template <typename Wanted>
struct IfThere<false, Wanted> : NoChannel {
  using NoChannel::NoChannel;
};

template <typename Plan>
struct Channels : OtherChannels<Plan> {
  Channel<Plan, typename Plan::Queries, 1> queries{Rings<Plan>::OfQueries(0)};
  Channel<Plan, typename Plan::Keys, Plan::kStages> keys{Rings<Plan>::OfSteps(0)};
  IfThere<HasOwnValues<Plan>, Channel<Plan, typename Plan::Values, Plan::kStages>> values{
      Rings<Plan>::OfSteps(2)};
  IfThere<(Plan::kKeyNumbers > 0), KeyNumberChannel<Plan>> numbers{Rings<Plan>::OfSteps(3)};
};

template <typename Plan>
TILE_INLINE void FillSteps(Plan& plan, const TensorMap* const* maps, const Walk<Plan>& walk,
                           Channels<Plan>& channels) {
  auto step = walk.steps();
  const auto send = [&](auto&... each)
                        TILE_LAMBDA { (each.Send(plan, maps, step.at(), walk.end()), ...); };
#pragma unroll 1
  for (Index i = 0; i < walk.count(); ++i, step.Next()) {
    send(channels.keys, channels.other_keys, channels.values);
    if (i == 0) send(channels.queries, channels.other_queries);
    send(channels.numbers);
  }
}

// Adds the steps of a walk, which must have some.
template <typename Plan>
TILE_INLINE void WeighSteps(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk,
                            Channels<Plan>& channels, PlainSums<Plan>& sums) {
  using Memory = PairwiseStages<Plan>;
  Scores<Plan> scores(plan, block, walk);
  auto step = walk.steps();
  channels.queries.Receive();
  channels.other_queries.Receive();
  Index left = walk.count();
#pragma unroll 1
  do {
    const u32 stage = channels.keys.Receive();
    scores.StartAfresh(scores.OperandsIn(stage));
    channels.other_keys.Receive();
    if constexpr (HasTwoDots<Plan>) scores.other.StartAfresh(scores.other.OperandsIn(stage));
    const u32 numbers = channels.numbers.Receive();
    scores.template Await<0>();
    if constexpr (HasTwoDots<Plan>) Pin(scores.other.sums);
    scores.Evaluate(plan, step.at(), 0, numbers);
    channels.numbers.Release();

    PackedWeights<Plan> weights;
    PackedWeights<Plan> other_weights;
    weights.Take(scores);
    if constexpr (HasTwoSums<Plan>) other_weights.Take(scores.other);
    channels.values.Receive();
    sums.Start(weights.words, Memory::Of(typename Plan::Values(), stage));
    if constexpr (HasTwoSums<Plan>)
      sums.other.Start(other_weights.words, Memory::Of(typename Plan::OtherValues(), stage));
    sums.template Await<0>();
    if constexpr (HasTwoSums<Plan>) Pin(sums.other.sums);
    channels.keys.Release();
    channels.other_keys.Release();
    channels.values.Release();
    step.Next();
  } while (--left > 0);
  channels.queries.Release();
  channels.other_queries.Release();
}

template <typename Plan>
TILE_INLINE void Pairwise(Plan& plan, const Launch<Plan, false>& launch) {
  PrefetchMaps(launch);
  Channels<Plan> channels;
  Tickets<Plan> tickets(Rings<Plan>::OfTickets());
  if (Uniform(threadIdx.x) >= Plan::kMergeThreads) {
    GiveRegisters<Plan>();
    tickets.template ForEachBlock<true>(launch, [&](const Block<Plan>& block) TILE_LAMBDA {
      FillSteps(plan, launch.maps, Walk<Plan>(plan, launch.cube, block), channels);
    });
    OutlastCopies();
    return;
  }

  TakeRegisters<Plan>();
  constexpr u32 kRoom = PairwiseStages<Plan>::kBytes;
  TmaDrain<Plan> drain(SharedMemory() + kRoom, launch.maps);
  tickets.template ForEachBlock<false>(launch, [&](const Block<Plan>& block) TILE_LAMBDA {
    PlainSums<Plan> sums;
    Resume(block, launch.slice, sums);
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) WeighSteps(plan, block, walk, channels, sums);
    Settle(block, launch.slice, sums, kRoom, [&]() TILE_LAMBDA {
      sums.Conclude([&](const auto&... totals) TILE_LAMBDA { drain(plan, block, totals...); });
    });
  });
  drain.Close();
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_PAIRWISE_SM90_H_
