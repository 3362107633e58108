// Attention's main loop for the wgmma leaf. The last four warps of a cube only fill
// stages. The planes find one step's weights while the tensor cores multiply the last one's by its
// values, so keys and values each have a ring of their own.
//
// Its plan has what pairwise.h, channel.h, tickets.h and tma_drain.h list, with one dot product and
// a softmax.

#ifndef KERNELS_FAMILIES_CUDA_ATTENTION_SM90_H_
#define KERNELS_FAMILIES_CUDA_ATTENTION_SM90_H_

#include "kernels/tile/cuda/channel.h"
#include "kernels/tile/cuda/tickets.h"
#include "kernels/tile/cuda/tma_drain.h"
#include "kernels/tile/cuda/turns.h"
#include "kernels/tile/cuda/weighted_sums.h"
#include "kernels/tile/cuda/wgmma.h"

namespace tilepool::tile {

template <typename Plan>
struct Channels {
  Channel<Plan, typename Plan::Queries, 1> queries{Rings<Plan>::OfQueries(0)};
  Channel<Plan, typename Plan::Keys, Plan::kStages> keys{Rings<Plan>::OfSteps(0)};
  Channel<Plan, typename Plan::Values, Plan::kStages> values{Rings<Plan>::OfSteps(1)};
};

// In the order in which the planes free their stages.
template <typename Plan>
TILE_INLINE void FillSteps(Plan& plan, const TensorMap* const* maps, const Walk<Plan>& walk,
                           Channels<Plan>& channels) {
  auto step = walk.steps();
  channels.keys.Send(plan, maps, step.at(), walk.end());
  channels.queries.Send(plan, maps, step.at(), walk.end());
#pragma unroll 1
  for (Index left = walk.count(); left > 0; --left) {
    const Point<Plan> at = step.at();
    step.Next();
    if (left > 1) channels.keys.Send(plan, maps, step.at(), walk.end());
    channels.values.Send(plan, maps, at, walk.end());
  }
}

// Two planes take turns to start their products, so that one's softmax falls in the other's turn.
template <typename Plan>
using ProductTurns = Turns<Plan::kMergeThreads == 256>;

// Adds the steps of a walk, which must have some.
template <typename Plan>
TILE_INLINE void Attend(Plan& plan, const Block<Plan>& block, const Walk<Plan>& walk,
                        Channels<Plan>& channels, WeightedSums<Plan>& sums) {
  using Memory = PairwiseStages<Plan>;
  Scores<Plan> scores(plan, block, walk);
  PackedWeights<Plan> weights;
  auto step = walk.steps();
  const auto start_scores = [&]() TILE_LAMBDA {
    scores.StartAfresh(scores.OperandsIn(channels.keys.Receive()));
  };
  const auto weigh = [&]() TILE_LAMBDA {
    channels.keys.Release();
    scores.Evaluate(plan, step.at());
    sums.Weigh(scores);
    step.Next();
  };
  const auto start_sums = [&]() TILE_LAMBDA {
    sums.Start(weights.words, Memory::Of(typename Plan::Values(), channels.values.Receive()));
  };
  const auto await_sums = [&]() TILE_LAMBDA {
    sums.template Await<0>();
    channels.values.Release();
  };

  channels.queries.Receive();
  start_scores();
  scores.template Await<0>();
  weigh();
  sums.Decay();
  weights.Take(scores);
#pragma unroll 1
  for (Index left = walk.count() - 1; left > 0; --left) {
    ProductTurns<Plan>::Await();
    start_scores();
    start_sums();
    ProductTurns<Plan>::Pass();
    scores.template Await<1>();
    weigh();
    // Or else the wait moves above the softmax, which then overlaps nothing. The first of these
    // holds the compiler, and the second the assembler.
    Pin(scores.sums);
    channels.values.FenceScheduling();
    await_sums();
    sums.Decay();
    weights.Take(scores);
  }
  channels.queries.Release();
  start_sums();
  await_sums();
}

template <typename Plan>
TILE_INLINE void Pairwise(Plan& plan, const Launch<Plan, false>& launch) {
  PrefetchMaps(launch);
  Channels<Plan> channels;
  Tickets<Plan> tickets(Rings<Plan>::OfTickets());
  if (Uniform(threadIdx.x) >= Plan::kMergeThreads) {
    GiveRegisters<Plan>();
    tickets.template ForEachBlock<true>(launch, [&](const Block<Plan>& block) TILE_LAMBDA {
      const Walk<Plan> walk(plan, launch.cube, block);
      if (walk.count() > 0) FillSteps(plan, launch.maps, walk, channels);
    });
    OutlastCopies();
    return;
  }

  TakeRegisters<Plan>();
  constexpr u32 kRoom = PairwiseStages<Plan>::kBytes;
  TmaDrain<Plan> drain(SharedMemory() + kRoom, launch.maps);
  ProductTurns<Plan>::Open();
  tickets.template ForEachBlock<false>(launch, [&](const Block<Plan>& block) TILE_LAMBDA {
    WeightedSums<Plan> sums;
    Resume(block, launch.slice, sums);
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) Attend(plan, block, walk, channels, sums);
    Settle(block, launch.slice, sums, kRoom, [&]() TILE_LAMBDA {
      sums.Conclude([&](const auto&... totals) TILE_LAMBDA { drain(plan, block, totals...); });
    });
  });
  ProductTurns<Plan>::Close(0);
  drain.Close();
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_ATTENTION_SM90_H_
