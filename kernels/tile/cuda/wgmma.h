// The wgmma leaf: asynchronous products straight out of shared memory. A plane is four warps.

#ifndef KERNELS_TILE_CUDA_WGMMA_H_
#define KERNELS_TILE_CUDA_WGMMA_H_

#include "kernels/tile/cuda/operand_types.h"
#include "kernels/tile/cuda/sums.h"
#include "kernels/tile/cuda/walk.h"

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

// The rows are a descriptor, or four registers.
#define TILE_IN_A_STAGE(a, b, c, d) "%" #a
#define TILE_IN_REGISTERS(a, b, c, d) "{%" #a ", %" #b ", %" #c ", %" #d "}"

// What follows the descriptors: the operands' signs, which integers lack, then whether each stage
// is transposed, which only 16-bit floats can be.
template <typename Plan, bool kRowsInRegisters, typename Format = LeafFormat<Plan>,
          int kDepth = kLeafDepth<Plan>>
struct WgmmaOptions : Text<',', '1', ',', '1'> {};
template <typename Plan>
struct WgmmaOptions<Plan, false, I32, 32> : Text<' '> {};
template <typename Plan>
struct WgmmaOptions<Plan, false, F32, 16>
    : Text<',', '1', ',', '1', ',', Plan::Rows::kByDepth ? '0' : '1', ',',
           Plan::Columns::kByDepth ? '0' : '1'> {};
template <typename Plan>
struct WgmmaOptions<Plan, true, F32, 16>
    : Text<',', '1', ',', '1', ',', Plan::Columns::kByDepth ? '0' : '1'> {};
template <typename Plan, bool kRowsInRegisters>
struct TypeName<WgmmaOptions<Plan, kRowsInRegisters>> : WgmmaOptions<Plan, kRowsInRegisters> {};

// Keeps the compiler from moving a use of these registers across this point. NVRTC does not always
// unroll a loop over a range, and would then keep them in memory.
template <typename T, int kCount>
TILE_INLINE void Pin(T (&registers)[kCount]) {
  TILE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if constexpr (kIsFloat<T>) {
      asm volatile("" : "+f"(registers[i])::"memory");
    } else {
      asm volatile("" : "+r"(registers[i])::"memory");
    }
  }
}

template <typename Plan>
class WgmmaLeaf : public Fragments<Plan, 4> {
 public:
  using Base = Sums<Plan, 4>;
  using Partial = LeafFormat<Plan>::Raw;

  // How many steps' products may still be under way, and so reading their stages, after a step.
  static constexpr int kPending = Plan::kGroup > 0 || Plan::kStages == 1 ? 0 : 1;

  TILE_INLINE void Multiply(Stages<Plan> stages) {
    Start<0, Plan::kPlaneDepth>(stages, this->sums, true);
    Await<kPending>();
  }

  // The sums of one group of a step, by themselves, for one part of the rows.
  static constexpr int kGroupParts = Plan::kPlaneRows / 64;
  TILE_INLINE const Partial* MultiplyGroup(Stages<Plan> stages, auto first, int part) {
    Start<first, Plan::kGroup>(stages, group_, false, 64 * part);
    Await<0>(group_);
    return group_;
  }

  // Starts a step's products, whose sums replace those that there are.
  TILE_INLINE void StartAfresh(Stages<Plan> stages) {
    Start<0, Plan::kPlaneDepth>(stages, this->sums, false);
  }

  // Starts them for 64 rows that are in registers, in the order of a leaf's sums. Those must stay
  // as they are until the products have been awaited.
  TILE_INLINE void Start(u32 (&rows)[Plan::kPlaneDepth / 4], u32 column_stage) {
    static_assert(Plan::kPlaneRows == 64);
    const u32 columns = StartOf(column_stage, column_offset_);
    Pin(rows);
    Issue<0, Plan::kPlaneDepth>(this->sums, [&](int depth) TILE_LAMBDA {
      Wgmma(this->sums, rows + (depth / 4), DescriptorOf<Columns>(columns, 0, depth), true);
    });
  }

  // Waits until at most `kLater` of the plane's Starts, of any leaf, are under way. Nothing may
  // touch the sums before theirs has ended.
  template <int kLater>
  TILE_INLINE void Await() {
    Await<kLater>(this->sums);
  }

 private:
  using Rows = Plan::Rows;
  using Columns = Plan::Columns;

  static constexpr int kPerProduct = Base::kColumns / 2;  // Of a thread's sums.

  template <int kFirst, int kDepth, int kSums>
  TILE_INLINE void Start(Stages<Plan> stages, Partial (&sums)[kSums], bool keeps,
                         int first_row = 0) const {
    const u32 rows = StartOf(stages.rows, row_offset_);
    const u32 columns = StartOf(stages.columns, column_offset_);
    Issue<kFirst, kDepth>(sums, [&](int depth) TILE_LAMBDA {
      TILE_UNROLL
      for (int row = 0; row < kSums / kPerProduct * 64; row += 64) {
        Wgmma(sums + (row / 64 * kPerProduct), DescriptorOf<Rows>(rows, first_row + row, depth),
              DescriptorOf<Columns>(columns, 0, depth), keeps || depth > kFirst);
      }
    });
  }

  // Calls `turn(depth)` for each instruction's depth that is not all padding.
  template <int kFirst, int kDepth>
  TILE_INLINE static void Issue(auto& sums, auto turn) {
    constexpr int kEnd = Least(kFirst + kDepth, Stages<Plan>::Rows::kLiveDepth);
    Pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TILE_UNROLL
    for (int depth = kFirst; depth < kEnd; depth += kLeafDepth<Plan>) turn(depth);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  template <int kLater>
  TILE_INLINE static void Await(auto& sums) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLater) : "memory");
    Pin(sums);
  }

  // Of the plane's part of a stage. A descriptor must be in the registers that a warp has in
  // common.
  template <typename Operand>
  TILE_INLINE static u32 OffsetOf(u32 plane) {
    return Uniform(Stage<Plan, Operand>::StartOf(plane, Base::PlaneDepth()));
  }

  TILE_INLINE static u32 StartOf(u32 stage, u32 offset) {
    return (stage + offset) / 16 % (1U << 14);
  }

  // The start, the distance between panels and that between groups of 8 rows, all in 16 bytes, then
  // the swizzle. A transposed operand is the only one that spans panels in one instruction.
  template <typename Operand>
  TILE_INLINE static u64 DescriptorOf(u32 start, u32 width, u32 depth) {
    using Layout = Stage<Plan, Operand>;
    constexpr u32 kLeading = Operand::kByDepth ? 1 : Layout::kPanelBytes / 16;
    constexpr u32 kStride = 8 * Layout::kPanelWidth / 16;
    constexpr u32 kSwizzle = Layout::kPanelWidth == 128 ? 1 : (Layout::kPanelWidth == 64 ? 2 : 3);
    u64 descriptor;  // Its halves stay apart, so that no add has a carry.
    asm("mov.b64 %0, {%1, %2};"
        : "=l"(descriptor)
        : "r"(start + (Layout::StartOf(width, depth) / 16) + (kLeading << 16)),
          "n"(kStride | (kSwizzle << 30)));
    return descriptor;
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it.
  TILE_INLINE static void Wgmma(Partial* sums, auto rows, u64 columns, bool keeps) {
    constexpr bool kInRegisters = !kSame<decltype(rows), u64>;
#define TILE_WGMMA(kind, count, b, keep, n, k, sum, row, column, options, a, ...)               \
  if constexpr (kPerProduct == (count))                                                         \
  asm volatile("{\n.reg .pred keep;\nsetp.ne.b32 keep, %" #keep                                 \
               ", 0;\n"                                                                         \
               "wgmma.mma_async.sync.aligned.m64n%" #n "k%" #k ".%" #sum ".%" #row ".%" #column \
               " {" TILE_NAMES_##count "}, " a ", %" #b ", keep%" #options ";\n}"               \
               : TILE_SUMS_##count(kind, sums)                                                  \
               : "l"(columns), "r"(static_cast<int>(keeps)), "n"(Base::kColumns),               \
                 "n"(kLeafDepth<Plan>), TILE_TYPE(LeafFormat<Plan>),                            \
                 TILE_TYPE(typename Rows::Format), TILE_TYPE(typename Columns::Format),         \
                 TILE_TYPE(WgmmaOptions<Plan, kInRegisters>), __VA_ARGS__)
#define TILE_ANY_WGMMA(kind, a, ...)                                                    \
  TILE_WGMMA(kind, 16, 16, 17, 18, 19, 20, 21, 22, 23, a(24, 25, 26, 27), __VA_ARGS__); \
  TILE_WGMMA(kind, 32, 32, 33, 34, 35, 36, 37, 38, 39, a(40, 41, 42, 43), __VA_ARGS__); \
  TILE_WGMMA(kind, 64, 64, 65, 66, 67, 68, 69, 70, 71, a(72, 73, 74, 75), __VA_ARGS__); \
  TILE_WGMMA(kind, 128, 128, 129, 130, 131, 132, 133, 134, 135, a(136, 137, 138, 139), __VA_ARGS__)
    if constexpr (kInRegisters) {
      TILE_ANY_WGMMA("+f", TILE_IN_REGISTERS, "r"(rows[0]), "r"(rows[1]), "r"(rows[2]),
                     "r"(rows[3]));
    } else if constexpr (kIsFloat<Partial>) {
      TILE_ANY_WGMMA("+f", TILE_IN_A_STAGE, "l"(rows));
    } else {
      TILE_ANY_WGMMA("+r", TILE_IN_A_STAGE, "l"(rows));
    }
#undef TILE_ANY_WGMMA
#undef TILE_WGMMA
  }

  u32 row_offset_ = OffsetOf<Rows>(Base::PlaneRow());
  u32 column_offset_ = OffsetOf<Columns>(Base::PlaneColumn());
  Partial group_[Plan::kGroup > 0 ? kPerProduct : 1] = {};
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_WGMMA_H_
