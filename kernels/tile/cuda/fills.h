// Fills the stages of both operands of a contraction's step, each in its own way.

#ifndef KERNELS_TILE_CUDA_FILLS_H_
#define KERNELS_TILE_CUDA_FILLS_H_

#include "kernels/tile/cuda/coded_fill.h"
#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/transposing_fill.h"

namespace tilepool::tile {

template <typename Plan, int kThreads>
class Fills {
 public:
  static constexpr bool Use(Delivery delivery) {
    return Plan::Rows::kDelivery == delivery || Plan::Columns::kDelivery == delivery;
  }

  static constexpr bool kFetchesAhead = Fill<Plan, typename Plan::Rows, kThreads>::kIsLight &&
                                        Fill<Plan, typename Plan::Columns, kThreads>::kIsLight &&
                                        Use(Delivery::kSync);

  struct Seats {
    TILE_INLINE Seats(Plan& plan, u32 thread) : rows(plan, thread), columns(plan, thread) {}

    Fill<Plan, typename Plan::Rows, kThreads>::Seat rows;
    Fill<Plan, typename Plan::Columns, kThreads>::Seat columns;
  };

  TILE_INLINE Fills(Stages<Plan> stages, const Seats& seats)
      : rows_(stages.rows, seats.rows), columns_(stages.columns, seats.columns) {}

  TILE_INLINE void Fetch(Plan& plan, const Point<Plan>& corner, const Point<Plan>& end) {
    rows_.Fetch(plan, corner, end);
    columns_.Fetch(plan, corner, end);
  }

  TILE_INLINE void Put() const {
    rows_.Put();
    columns_.Put();
  }

 private:
  Fill<Plan, typename Plan::Rows, kThreads> rows_;
  Fill<Plan, typename Plan::Columns, kThreads> columns_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_FILLS_H_
