// The pairwise family's main loop for rows that have no values: a total of each row's scores, as
// for the nearest centre or a log-sum-exp, or else the least of them, as for a search.
//
// Its plan has what scores.h lists, and a Monoid or else what shortlist.h lists. In that case a
// score is an entry's key and tag.

#ifndef KERNELS_FAMILIES_CPU_PAIRWISE_H_
#define KERNELS_FAMILIES_CPU_PAIRWISE_H_

#include "kernels/tile/cpu/scores.h"
#include "kernels/tile/cpu/shortlist.h"
#include "kernels/tile/log_sum_exp.h"

namespace tilepool::tile {

// An accumulator with a line of totals for each line of rows.
template <typename Plan>
class RowTotals : public PairedRows<Plan> {
 public:
  TILE_INLINE RowTotals(const Step& step, const Box<Plan>& box)
      : PairedRows<Plan>(box), totals_(static_cast<Total*>(step.accumulator)) {}

  [[nodiscard]] TILE_INLINE Plan::Number* queries() const {
    return reinterpret_cast<Plan::Number*>(totals_ + lines());
  }

  TILE_INLINE void Clear() const {
    for (i64 line = 0; line < lines(); ++line) totals_[line] = Monoid::Identity();
  }

  TILE_INLINE void Add(const Scores<Plan>& scores, i64 row, const Point<Plan>& first,
                       i64 count) const {
    // They start afresh, so that the error follows the keys of one call and not of all.
    Total totals[Scores<Plan>::kLines];
    TILE_UNROLL
    for (Total& total : totals) total = Monoid::Identity();
    scores.ForEachLine(row, first, count, [&](i64 key, int line, auto terms) TILE_LAMBDA {
      const auto position = Splat<typename Monoid::Position>(first[Plan::kKeys.Last()] + key);
      totals[line] = Monoid::Add(totals[line], terms.values, position, terms.kept);
    });
    Total* earlier = totals_ + (row / kLanes);
    TILE_UNROLL
    for (int line = 0; line < Scores<Plan>::kLines; ++line)
      earlier[line] = Monoid::Combine(earlier[line], totals[line]);
  }

  TILE_INLINE void Merge(const Step& step) const {
    for (i64 partial = 1; partial <= step.partials; ++partial) {
      const auto* other = reinterpret_cast<const Total*>(static_cast<const u8*>(step.accumulator) +
                                                         (partial * step.partial_bytes));
      for (i64 line = 0; line < lines(); ++line)
        totals_[line] = Monoid::Combine(totals_[line], other[line]);
    }
  }

  TILE_INLINE void Drain(Plan& plan) const {
    for (i64 line = 0; line < this->rows.count(); ++line) {
      const Point<Plan> at = this->RowAt(line * kLanes);
      plan.Write(at, this->rows.LanesAt(at), Monoid::Result(totals_[line]));
    }
  }

 private:
  using Monoid = Plan::Monoid;
  using Total = Monoid::Total;

  [[nodiscard]] TILE_INLINE i64 lines() const { return this->height() / kLanes; }

  Total* totals_;
};

// An accumulator with a shortlist for each row. Their bounds come first, side by side.
template <typename Plan>
class RowRanks : public PairedRows<Plan> {
 public:
  TILE_INLINE RowRanks(const Step& step, const Box<Plan>& box)
      : PairedRows<Plan>(box),
        step_(step),
        box_(box),
        bounds_(static_cast<Key*>(step.accumulator)) {}

  [[nodiscard]] TILE_INLINE Plan::Number* queries() const {
    return reinterpret_cast<Plan::Number*>(lists() + (this->height() * step_.accumulator_elements));
  }

  TILE_INLINE void Clear() const {
    for (i64 row = 0; row < this->height(); ++row) {
      ListOf(row).Clear();
      bounds_[row] = ListOf(row).bound();
    }
  }

  TILE_INLINE void Add(const Scores<Plan>& scores, i64 row, const Point<Plan>& first,
                       i64 count) const {
    scores.ForEachLine(row, first, count, [&](i64 key, i64 line, auto terms) TILE_LAMBDA {
      const i64 start = row + (line * kLanes);
      const Mask near = Both(terms.kept, Holds(terms.values[0] <= ReadLine(bounds_ + start)));
      if (!Any(near)) [[likely]]
        return;
      if constexpr (Screens<typename Plan::FirstDot::Leaf>)
        terms = scores.Measure(start, first, key);
      ForEachLane(near, [&](int lane) TILE_LAMBDA {
        const Shortlist<Plan> list = ListOf(start + lane);
        list.Offer(Entry::Of(terms.values[0][lane], terms.values[1][lane]));
        bounds_[start + lane] = list.bound();
      });
    });
  }

  TILE_INLINE void Merge(const Step& step) const {
    this->ForEachRow([&](i64 row) TILE_LAMBDA {
      for (i64 partial = 1; partial <= step.partials; ++partial)
        ListOf(row).Merge(partial * step.partial_bytes);
    });
  }

  TILE_INLINE void Drain(Plan& plan) const {
    this->ForEachRow([&](i64 row) TILE_LAMBDA {
      ListOf(row).Drain(box_, this->RowAt(row), [&](auto at, auto lanes, auto words) TILE_LAMBDA {
        plan.Write(at, lanes, words);
      });
    });
  }

 private:
  using Key = Plan::Key;
  using Entry = OrderEntry<Key>;

  [[nodiscard]] TILE_INLINE Entry* lists() const {
    return reinterpret_cast<Entry*>(bounds_ + this->height());
  }
  [[nodiscard]] TILE_INLINE Shortlist<Plan> ListOf(i64 row) const {
    return {lists(), row, step_, box_};
  }

  const Step& step_;
  const Box<Plan>& box_;
  Key* bounds_;
};

template <typename Plan, typename Sums>
class ScoredRows {
 public:
  // The scratch starts with a shortlist's spare room, if there are any.
  TILE_INLINE ScoredRows(Plan& plan, const Box<Plan>& box, const Sums& sums, Plan::Number* scratch)
      : sums_(sums), scores_(plan, box, sums, scratch + (Plan::kSpareBytes / sizeof(*scratch))) {}

  TILE_INLINE void StageQueries() const { scores_.StageQueries(); }

  TILE_INLINE void AddRun(const Point<Plan>& first, i64 count, i64 /*end*/) const {
    scores_.ForEachGroup(first, count, 1,
                         [&](i64 row, const Point<Plan>& at, i64 kept)
                             TILE_LAMBDA { sums_.Add(scores_, row, at, kept); });
  }

 private:
  const Sums& sums_;
  Scores<Plan> scores_;
};

template <typename Plan>
TILE_INLINE void Pairwise(Plan& plan, const Step& step) {
  [[maybe_unused]] const UnitOf<typename Plan::FirstDot::Leaf> unit;
  if constexpr (requires { Plan::kRankAxis; }) {
    TakePairs<ScoredRows<Plan, RowRanks<Plan>>, RowRanks<Plan>>(plan, step);
  } else {
    TakePairs<ScoredRows<Plan, RowTotals<Plan>>, RowTotals<Plan>>(plan, step);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_PAIRWISE_H_
