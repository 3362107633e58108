// What the leaves have in common: a plane's tile of sums, in its threads' registers. The plan has
// that tile's edges, kPlaneRows and kPlaneColumns. A leaf also has:
//
//   Multiply     adds the products of one step's stages
//   kRowStride   how far apart a warp's runs of 16 rows are
//   Scatter      writes 16 rows and 32 columns of the warp's sums to a Chunk

#ifndef KERNELS_TILE_CUDA_SUMS_H_
#define KERNELS_TILE_CUDA_SUMS_H_

#include "kernels/tile/cuda/slice.h"
#include "kernels/tile/cuda/spill.h"
#include "kernels/tile/cuda/stage.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// A warp's own piece of shared memory, through which sums go from a leaf's layout into lines. Its
// swizzle keeps both sides clear of bank conflicts.
template <typename Number>
struct Chunk {
  static constexpr int kRows = 16;
  static constexpr int kColumns = 32;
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

  static constexpr int kRows = Plan::kPlaneRows / kWarpsPerPlane;  // That a warp has.
  static constexpr int kColumns = Plan::kPlaneColumns;
  static constexpr int kCount = kRows * kColumns / kPlaneThreads;
  static constexpr int kRowStride = 16 * kWarpsPerPlane;

  TILE_INLINE Sums() {
    TILE_UNROLL
    for (Number& sum : sums) sum = Monoid::kIdentity;
  }

  // Where the plane's tile starts in the block, and where the warp's first row is.
  TILE_INLINE static u32 PlaneRow() { return PlaneNumber() / kPlanesAcross * Plan::kPlaneRows; }
  TILE_INLINE static u32 PlaneColumn() { return PlaneNumber() % kPlanesAcross * kColumns; }
  TILE_INLINE static u32 WarpRow() {
    return PlaneRow() + (threadIdx.x / kPlaneThreads % kWarpsPerPlane * 16);
  }

  // These take record `number` of the carry or of the partial sums.
  TILE_INLINE void Save(u64 records, i64 number) const {
    auto spill = SpillOf(records, number);
    TILE_UNROLL
    for (const Number sum : sums) spill.Put(sum);
  }
  TILE_INLINE void Add(u64 records, i64 number) {
    auto spill = SpillOf(records, number);
    TILE_UNROLL
    for (Number& sum : sums) {
      Number other;
      spill.Take(other);
      sum = Monoid::Combine(sum, other);
    }
  }

  Number sums[kCount];

 private:
  static constexpr int kPlanesAcross = Stages<Plan>::Columns::kWidth / kColumns;

  TILE_INLINE static u32 PlaneNumber() { return threadIdx.x / (kPlaneThreads * kWarpsPerPlane); }
  TILE_INLINE static Spill<Plan::kMergeThreads> SpillOf(u64 records, i64 number) {
    return {PointerTo(records), number, sizeof(sums), threadIdx.x};
  }
};

// The layout of tensor cores. For each 16 rows, then each 8 columns, a thread has two neighbours in
// one row, and the two that are 8 rows below.
template <typename Plan, int kWarpsPerPlane>
struct Fragments : Sums<Plan, kWarpsPerPlane> {
  using Number = Plan::Monoid::Number;

  TILE_INLINE static u32 Row() { return threadIdx.x % kPlaneThreads / 4; }
  TILE_INLINE static u32 Column() { return threadIdx.x % 4 * 2; }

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
