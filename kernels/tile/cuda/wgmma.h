// The wgmma leaf: asynchronous products straight out of shared memory. A plane is four warps.

#ifndef KERNELS_TILE_CUDA_WGMMA_H_
#define KERNELS_TILE_CUDA_WGMMA_H_

#include "kernels/tile/cuda/operand_types.h"
#include "kernels/tile/cuda/sums.h"

namespace tilepool::tile {

// wgmma names every register of its sums. These are the names, and the operands, of 16 to 128.
#define TILE_NAMES(tens)                                                                    \
  ", %" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens \
  "6, %" #tens "7, %" #tens "8, %" #tens "9"
#define TILE_NAMES_10 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9"
#define TILE_NAMES_30 TILE_NAMES_10 TILE_NAMES(1) TILE_NAMES(2)
#define TILE_NAMES_60 TILE_NAMES_30 TILE_NAMES(3) TILE_NAMES(4) TILE_NAMES(5)
#define TILE_NAMES_120                                                                 \
  TILE_NAMES_60 TILE_NAMES(6) TILE_NAMES(7) TILE_NAMES(8) TILE_NAMES(9) TILE_NAMES(10) \
      TILE_NAMES(11)
#define TILE_NAMES_16 TILE_NAMES_10 ", %10, %11, %12, %13, %14, %15"
#define TILE_NAMES_32 TILE_NAMES_30 ", %30, %31"
#define TILE_NAMES_64 TILE_NAMES_60 ", %60, %61, %62, %63"
#define TILE_NAMES_128 TILE_NAMES_120 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define TILE_SUMS_4(kind, at) kind((at)[0]), kind((at)[1]), kind((at)[2]), kind((at)[3])
#define TILE_SUMS_16(kind, at)                                                     \
  TILE_SUMS_4(kind, at), TILE_SUMS_4(kind, (at) + 4), TILE_SUMS_4(kind, (at) + 8), \
      TILE_SUMS_4(kind, (at) + 12)
#define TILE_SUMS_32(kind, at) TILE_SUMS_16(kind, at), TILE_SUMS_16(kind, (at) + 16)
#define TILE_SUMS_64(kind, at) TILE_SUMS_32(kind, at), TILE_SUMS_32(kind, (at) + 32)
#define TILE_SUMS_128(kind, at) TILE_SUMS_64(kind, at), TILE_SUMS_64(kind, (at) + 64)

// What follows the descriptors: the operands' signs, which integers lack, then whether each is
// transposed, which only 16-bit floats can be.
template <typename Plan, typename Number = Plan::Monoid::Number, int kDepth = kLeafDepth<Plan>>
struct WgmmaOptions : Text<',', '1', ',', '1'> {};
template <typename Plan>
struct WgmmaOptions<Plan, i32, 32> : Text<' '> {};
template <typename Plan>
struct WgmmaOptions<Plan, f32, 16> : Text<',', '1', ',', '1', ',', Plan::Rows::kByDepth ? '0' : '1',
                                          ',', Plan::Columns::kByDepth ? '0' : '1'> {};
template <typename Plan>
struct TypeName<WgmmaOptions<Plan>> : WgmmaOptions<Plan> {};

template <typename Plan>
class WgmmaLeaf : public Fragments<Plan, 4> {
 public:
  using Base = Sums<Plan, 4>;
  using Number = Base::Number;

  // How many steps' products may still be under way, and so reading their stages, after Multiply.
  static constexpr int kPending = kPromotes<Plan> || Plan::kStages == 1 ? 0 : 1;

  TILE_INLINE void Multiply(Stages<Plan> stages) {
    if constexpr (kPromotes<Plan>) {
      Start(stages, fresh_, false);
      Await<0>(fresh_);
      TILE_UNROLL
      for (int i = 0; i < Base::kCount; ++i) this->sums[i] += fresh_[i];
    } else {
      Start(stages, this->sums, true);
      Await<kPending>(this->sums);
    }
  }

  // Must come before anything else touches the sums.
  TILE_INLINE void Finish() {
    if constexpr (kPending > 0) Await<0>(this->sums);
  }

 private:
  using Rows = Plan::Rows;
  using Columns = Plan::Columns;

  static constexpr int kPerProduct = Base::kColumns / 2;  // Of a thread's sums.

  TILE_INLINE static void Start(Stages<Plan> stages, Number* sums, bool keeps) {
    const u64 rows = DescriptorOf<Rows>(stages.rows, Base::PlaneRow());
    const u64 columns = DescriptorOf<Columns>(stages.columns, Base::PlaneColumn());
    Pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TILE_UNROLL
    for (int depth = 0; depth < Stages<Plan>::Rows::kDepth; depth += kLeafDepth<Plan>) {
      TILE_UNROLL
      for (int row = 0; row < Plan::kPlaneRows; row += 64) {
        Wgmma(sums + (row / 64 * kPerProduct),
              rows + (Stages<Plan>::Rows::StartOf(row, depth) / 16),
              columns + (Stages<Plan>::Columns::StartOf(0, depth) / 16), keeps || depth > 0);
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  template <int kGroups>
  TILE_INLINE static void Await(Number* sums) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroups) : "memory");
    Pin(sums);
  }

  // Keeps the compiler from moving a use of the sums across this point.
  TILE_INLINE static void Pin(Number* sums) {  // NOLINT(readability-non-const-parameter)
    TILE_UNROLL
    for (int i = 0; i < Base::kCount; ++i) {
      if constexpr (kIsFloat<Number>) {
        asm volatile("" : "+f"(sums[i])::"memory");
      } else {
        asm volatile("" : "+r"(sums[i])::"memory");
      }
    }
  }

  // The start, the distance between panels and that between groups of 8 rows, all in 16 bytes, then
  // the swizzle. A transposed operand is the only one that spans panels in one instruction.
  template <typename Operand>
  TILE_INLINE static u64 DescriptorOf(u32 stage, u32 plane) {
    using Layout = Stage<Plan, Operand>;
    constexpr u64 kLeading = Operand::kByDepth ? 1 : Layout::kPanelBytes / 16;
    constexpr u64 kStride = 8 * Layout::kPanelWidth / 16;
    constexpr u64 kSwizzle = Layout::kPanelWidth == 128 ? 1 : (Layout::kPanelWidth == 64 ? 2 : 3);
    const u32 start = (stage + Layout::StartOf(plane, 0)) / 16 % (1U << 14);
    return start | (kLeading << 16) | (kStride << 32) | (kSwizzle << 62);
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it.
  TILE_INLINE static void Wgmma(Number* sums, u64 rows, u64 columns, bool keeps) {
#define TILE_WGMMA(kind, Total, count, a, b, keep, n, k, sum, row, column, options)             \
  if constexpr (kPerProduct == (count))                                                         \
  asm volatile("{\n.reg .pred keep;\nsetp.ne.b32 keep, %" #keep                                 \
               ", 0;\n"                                                                         \
               "wgmma.mma_async.sync.aligned.m64n%" #n "k%" #k ".%" #sum ".%" #row ".%" #column \
               " {" TILE_NAMES_##count "}, %" #a ", %" #b ", keep%" #options ";\n}"             \
               : TILE_SUMS_##count(kind, sums)                                                  \
               : "l"(rows), "l"(columns), "r"(static_cast<int>(keeps)), "n"(Base::kColumns),    \
                 "n"(kLeafDepth<Plan>), TILE_TYPE(Total), TILE_TYPE(typename Rows::Format),     \
                 TILE_TYPE(typename Columns::Format), TILE_TYPE(WgmmaOptions<Plan>))
#define TILE_ANY_WGMMA(kind, Total)                                \
  TILE_WGMMA(kind, Total, 16, 16, 17, 18, 19, 20, 21, 22, 23, 24); \
  TILE_WGMMA(kind, Total, 32, 32, 33, 34, 35, 36, 37, 38, 39, 40); \
  TILE_WGMMA(kind, Total, 64, 64, 65, 66, 67, 68, 69, 70, 71, 72); \
  TILE_WGMMA(kind, Total, 128, 128, 129, 130, 131, 132, 133, 134, 135, 136)
    if constexpr (kIsFloat<Number>) {
      TILE_ANY_WGMMA("+f", F32);
    } else {
      TILE_ANY_WGMMA("+r", I32);
    }
#undef TILE_ANY_WGMMA
#undef TILE_WGMMA
  }

  Number fresh_[kPromotes<Plan> ? Base::kCount : 1] = {};
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_WGMMA_H_
