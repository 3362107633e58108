// What the leaves have in common: a plane's tile of sums, in its threads' registers. The plan has
// that tile's edges, kPlaneRows and kPlaneColumns, and kPlaneDepth, which is how much of a step a
// plane takes. Planes that have the same tile are its **sharers**. A leaf also has:
//
//   Multiply       adds the products of one step's stages
//   kRowStride     how far apart a warp's runs of 16 rows are
//   Scatter        writes 16 rows and 32 columns of the warp's sums to a Chunk
//   kTall, kWide   how many rows and columns a thread has sums of
//   RowOf, ColumnOf, IndexOf   where one of those is in the block, and a sum among the thread's
//   kRowThreads    how many neighbouring threads have the same rows

#ifndef KERNELS_TILE_CUDA_SUMS_H_
#define KERNELS_TILE_CUDA_SUMS_H_

#include "kernels/tile/cuda/stage.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// A warp's own piece of shared memory, through which sums go from a leaf's layout into lines. Its
// swizzle keeps both sides clear of bank conflicts.
template <typename Number>
struct Chunk {
  static constexpr int kRows = kChunkRows;
  static constexpr int kColumns = kChunkColumns;
  static constexpr int kBytes = kRows * kColumns * sizeof(Number);

  [[nodiscard]] TILE_INLINE u32 AddressOf(u32 row, u32 column) const {
    const u32 piece = ((row % 4) * 2) | (row % 2);
    return base + ((((row * kColumns) + column) * sizeof(Number)) ^ (16 * piece));
  }

  // At most 16 bytes of one row.
  template <int kCount>
  TILE_INLINE void Write(u32 row, u32 column, const Number* numbers) const {
    Bits<kCount * sizeof(Number)> bits;
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) SetField(bits.words, i, numbers[i]);
    WriteShared(AddressOf(row, column), bits);
  }

  [[nodiscard]] TILE_INLINE Line<Number> Read(u32 row, u32 column) const {
    constexpr int kPerPiece = 16 / sizeof(Number);
    Line<Number> line;
    TILE_UNROLL
    for (int first = 0; first < kLanes; first += kPerPiece) {
      const Bits<16> bits = ReadShared(AddressOf(row, column + first));
      TILE_UNROLL
      for (int i = 0; i < kPerPiece; ++i) line[first + i] = FieldOf<Number>(bits.words, i);
    }
    return line;
  }

  u32 base;
};

template <typename Plan, int kWarpsPerPlane>
class Sums {
 public:
  using Monoid = Plan::Monoid;
  using Number = Monoid::Number;
  using Operands = Stages<Plan>;

  static constexpr int kRows = Plan::kPlaneRows / kWarpsPerPlane;  // That a warp has.
  static constexpr int kColumns = Plan::kPlaneColumns;
  static constexpr int kCount = kRows * kColumns / kPlaneThreads;
  static constexpr int kRowStride = 16 * kWarpsPerPlane;

  static constexpr int kSharers = Stages<Plan>::Rows::kDepth / Plan::kPlaneDepth;
  static constexpr int kBytes = kCount * sizeof(Number);  // That Save puts aside.

  TILE_INLINE Sums() { Clear(); }

  TILE_INLINE void Clear() {
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = Monoid::kIdentity;
  }

  // Where the plane's tile starts in the block, and where the warp's first row is.
  TILE_INLINE static u32 PlaneRow() { return TileNumber() / kPlanesAcross * Plan::kPlaneRows; }
  TILE_INLINE static u32 PlaneColumn() { return TileNumber() % kPlanesAcross * kColumns; }
  TILE_INLINE static u32 WarpRow() {
    return PlaneRow() + (threadIdx.x / kPlaneThreads % kWarpsPerPlane * 16);
  }

  // Which of its tile's sharers the plane is, and where its part of a step starts.
  TILE_INLINE static u32 Sharer() { return threadIdx.x / kThreads % kSharers; }
  TILE_INLINE static u32 PlaneDepth() { return Sharer() * Plan::kPlaneDepth; }
  // A number that the threads with the same results have in common.
  TILE_INLINE static u32 Holder() { return (TileNumber() * kThreads) + (threadIdx.x % kThreads); }

  TILE_INLINE void Save(auto& spill) const {
    TILE_UNROLL
    for (int first = 0; first < kCount; first += kPerAccess) {
      Bits<16> bits;
      TILE_UNROLL
      for (int i = 0; i < kPerAccess; ++i) SetField(bits.words, i, sums[first + i]);
      spill.PutWide(bits);
    }
  }
  // Adds to the first `kTaken` sums.
  template <int kTaken = kCount>
  TILE_INLINE void Add(auto& spill) {
    TILE_UNROLL
    for (int first = 0; first < kTaken; first += kPerAccess) {
      const Bits<16> bits = spill.TakeWide();
      TILE_UNROLL
      for (int i = 0; i < kPerAccess; ++i)
        sums[first + i] = Monoid::Combine(sums[first + i], FieldOf<Number>(bits.words, i));
    }
  }

  Number sums[kCount];

 private:
  static constexpr int kPerAccess = 16 / sizeof(Number);
  static constexpr int kThreads = kPlaneThreads * kWarpsPerPlane;
  static constexpr int kPlanesAcross = Stages<Plan>::Columns::kWidth / kColumns;
  static constexpr int kTiles = Stages<Plan>::Rows::kWidth / Plan::kPlaneRows * kPlanesAcross;

  TILE_INLINE static u32 TileNumber() { return threadIdx.x / (kThreads * kSharers) % kTiles; }
};

// The layout of tensor cores. For each 16 rows, then each 8 columns, a thread has two neighbours in
// one row, and the two that are 8 rows below.
template <typename Plan, int kWarpsPerPlane>
struct Fragments : Sums<Plan, kWarpsPerPlane> {
  using Base = Sums<Plan, kWarpsPerPlane>;
  using Number = Base::Number;

  static constexpr int kTall = Base::kRows / 8;
  static constexpr int kWide = Base::kColumns / 4;
  static constexpr int kRowThreads = 4;

  TILE_INLINE static u32 Row() { return threadIdx.x % kPlaneThreads / 4; }
  TILE_INLINE static u32 Column() { return threadIdx.x % 4 * 2; }

  TILE_INLINE static u32 RowOf(int row) {
    return Base::WarpRow() + Row() + (row / 2 * Base::kRowStride) + (row % 2 * 8);
  }
  TILE_INLINE static u32 ColumnOf(int column) {
    return Base::PlaneColumn() + Column() + (column / 2 * 8) + (column % 2);
  }
  static constexpr int IndexOf(int row, int column) {
    return (row / 2 * 2 * kWide) + (column / 2 * 4) + (row % 2 * 2) + (column % 2);
  }

  TILE_INLINE void Scatter(auto number, Chunk<Number> chunk) const {
    TILE_UNROLL
    for (int i = 0; i < 16; i += 2) {
      chunk.template Write<2>(Row() + (i % 4 * 4), Column() + (i / 4 * 8),
                              this->sums + (16 * number) + i);
    }
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SUMS_H_
