// What a pairwise kernel that has no values keeps of each row's scores: a total, or the least. Each
// has what settle.h asks of sums. No two planes share a row.

#ifndef KERNELS_TILE_CUDA_ROW_TOTALS_H_
#define KERNELS_TILE_CUDA_ROW_TOTALS_H_

#include "kernels/tile/cuda/fold.h"
#include "kernels/tile/cuda/ranks.h"
#include "kernels/tile/cuda/scores.h"
#include "kernels/tile/log_sum_exp.h"

namespace tilepool::tile {

template <typename Plan>
struct OwnRows {
  using Leaf = Plan::ScoreLeaf;

  static constexpr int kSharers = 1;
  TILE_INLINE static u32 Sharer() { return 0; }
  TILE_INLINE static u32 Holder() { return threadIdx.x; }

  // Calls `write(at)` if the block has such a row.
  TILE_INLINE static void WithRow(const Block<Plan>& block, u32 row, auto write) {
    const Point<Plan> at = Moved<Plan::Rows::kAxes, Plan::kBlock>(block.box.begin, row);
    if (IsInside<Plan, Plan::Rows::kAxes>(at, block.box.end)) write(at);
  }
};

// Each thread has a total of its own keys, in the first lane of a line. The plan has a Monoid.
template <typename Plan>
class RowTotals : public OwnRows<Plan> {
 public:
  using Leaf = Plan::ScoreLeaf;
  using Monoid = Plan::Monoid;

  static constexpr int kBytes = Leaf::kTall * kTotalBytes<Monoid, 1>;

  TILE_INLINE RowTotals() {
    TILE_UNROLL
    for (auto& total : totals_) total = Monoid::Identity();
  }

  TILE_INLINE void Take(Plan& plan, Scores<Plan>& scores, const Point<Plan>& step) {
    scores.ForEachPair(
        plan, step,
        [&](int row, const Point<Plan>& at, auto dot, auto other, bool kept) TILE_LAMBDA {
          totals_[row] = Monoid::Add(
              totals_[row], Splat<typename Monoid::Number>(plan.Score(at, dot, other)),
              Splat<typename Monoid::Position>(at[Fixed<Plan::kReduced.Last()>()]), kept);
        });
  }

  TILE_INLINE void Save(auto& spill) {
    TILE_UNROLL
    for (auto& total : totals_)
      ForEachNumber<1>(total, [&](auto number) TILE_LAMBDA { spill.Put(number); });
  }

  TILE_INLINE void Add(auto& spill) {
    TILE_UNROLL
    for (auto& total : totals_) {
      auto other = total;
      ForEachNumber<1>(other, [&](auto& number) TILE_LAMBDA { spill.Take(number); });
      total = Monoid::Combine(total, other);
    }
  }

  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 /*chunks*/) {
    TILE_UNROLL
    for (int row = 0; row < Leaf::kTall; ++row) {
      const auto total =
          FoldThreads<Monoid, 1, Plan::kThreads, Leaf::kRowThreads - 1>(totals_[row]);
      if (threadIdx.x % Leaf::kRowThreads != 0) continue;
      this->WithRow(block, Leaf::RowOf(row), [&](const Point<Plan>& at) TILE_LAMBDA {
        plan.Write(at, FirstLanes(1), Monoid::Result(total))();
      });
    }
  }

 private:
  Monoid::Total totals_[Leaf::kTall];
};

// Each row has its least entries in order, in shared memory after the stages. Few scores of a long
// row belong there, and the whole warp inserts each that does. The plan has what ranks.h lists,
// and:
//
//   Key      the type of an entry's key and tag
//   kRanks   how many entries of a row are wanted, at most
//   Tag      an entry's tag, as Score gives its key
template <typename Plan>
class RowRanks : public OwnRows<Plan> {
 public:
  using Leaf = Plan::ScoreLeaf;
  using Entry = OrderEntry<typename Plan::Key>;

  static constexpr int kRoom = Pieces(Plan::kRanks, kPlaneThreads) * kPlaneThreads;  // Of a row.
  static constexpr int kOwn = Plan::kPlaneRows * kRoom;  // A warp's entries.
  static constexpr int kBytes = kOwn / kPlaneThreads * sizeof(Entry);

  TILE_INLINE RowRanks() {
    __syncwarp();
    for (u32 i = Lane(); i < kOwn; i += kPlaneThreads) ListOf(Leaf::PlaneRow())[i] = Entry::None();
    __syncwarp();
  }

  TILE_INLINE void Take(Plan& plan, Scores<Plan>& scores, const Point<Plan>& step) {
    Entry worst[Leaf::kTall];
    TILE_UNROLL
    for (int row = 0; row < Leaf::kTall; ++row)
      worst[row] = ListOf(Leaf::RowOf(row))[Plan::kRanks - 1];
    scores.ForEachPair(
        plan, step,
        [&](int row, const Point<Plan>& at, auto dot, auto other, bool kept) TILE_LAMBDA {
          const Entry entry = Entry::Of(plan.Score(at, dot, other), plan.Tag(at, dot, other));
          Offer(Leaf::RowOf(row), entry, kept & (entry < worst[row]));
        });
  }

  TILE_INLINE void Save(auto& spill) {
#pragma unroll 1
    for (u32 i = Lane(); i < kOwn; i += kPlaneThreads) {
      TILE_UNROLL
      for (const i64 word : ListOf(Leaf::PlaneRow())[i].words) spill.Put(word);
    }
  }

  TILE_INLINE void Add(auto& spill) {
#pragma unroll 1
    for (u32 i = 0; i < kOwn; i += kPlaneThreads) {
      const u32 row = Leaf::PlaneRow() + (i / kRoom);
      Entry entry;
      TILE_UNROLL
      for (i64& word : entry.words) spill.Take(word);
      Offer(row, entry, entry < ListOf(row)[Plan::kRanks - 1]);
    }
  }

  TILE_INLINE void Finish(Plan& plan, const Block<Plan>& block, u32 /*chunks*/) {
#pragma unroll 1
    for (u32 row = Leaf::PlaneRow(); row < Leaf::PlaneRow() + Plan::kPlaneRows; ++row) {
      this->WithRow(block, row, [&](const Point<Plan>& at) TILE_LAMBDA {
        WriteRanks<kPlaneThreads>(plan, {.begin = at, .end = block.box.end}, ListOf(row), kRoom);
      });
    }
  }

 private:
  TILE_INLINE static u32 Lane() { return threadIdx.x % kPlaneThreads; }

  TILE_INLINE static Entry* ListOf(u32 row) {
    return reinterpret_cast<Entry*>(static_cast<u8*>(SharedPointer()) +
                                    PairwiseStages<Plan>::kBytes) +
           (row * kRoom);
  }

  // Every thread of the warp must call it.
  TILE_INLINE static void Offer(u32 row, Entry entry, bool counts) {
#pragma unroll 1
    for (u32 lanes = __ballot_sync(~0U, counts); lanes != 0; lanes &= lanes - 1) {
      const int lane = __ffs(lanes) - 1;
      Entry theirs = entry;
      TILE_UNROLL
      for (i64& word : theirs.words) word = __shfl_sync(~0U, word, lane);
      Insert(ListOf(__shfl_sync(~0U, row, lane)), theirs);
    }
  }

  // From the end of the list, each entry that is greater moves up by one.
  TILE_INLINE static void Insert(Entry* list, Entry entry) {
#pragma unroll 1
    for (int i = kRoom - kPlaneThreads + static_cast<int>(Lane()); i >= 0; i -= kPlaneThreads) {
      const Entry mine = list[i];
      const Entry before = i > 0 ? list[i - 1] : entry;
      __syncwarp();
      if (entry < mine) list[i] = entry < before ? before : entry;
      __syncwarp();
    }
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_ROW_TOTALS_H_
