#include "core/schedule/cpu/decoding.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/arithmetic.h"
#include "core/ir/analysis/factors.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"
#include "core/schedule/permutes.h"

// Arithmetic sets the pace here as much as memory does, so each instruction is shared: a line of
// activations by several rows of weights, a line of weights by all rows of activations, and a
// group's scale by the lines of a run.

namespace tilepool {
namespace {

constexpr int kDecodedBlockEdge = 4;
constexpr int kLeastSums = 4;  // Under way at once, to hide an add's latency.
constexpr int kMostRunLines = 8;
constexpr int kMostTerms = 32;        // In one turn of the innermost loop,
constexpr double kMostTermCost = 64;  // and of each, to bound compile time.
constexpr int kBytesAhead = 512;
constexpr int kDotsInLine = 4;
// Each row of activations must be shuffled to meet packed codes. With more, decoding is faster.
constexpr double kMostRowsForPackedDots = 2;
constexpr int kLeastLanesForByteDots = 8;  // They need AVX2.

class DecodingPlanner {
 public:
  DecodingPlanner(CpuSchedule& schedule, InPlace& loop, const Target& target)
      : schedule_(schedule),
        graph_(schedule.graph),
        loop_(loop),
        target_(target),
        factors_(FactorsOf(graph_, loop_.term)),
        line_(schedule, schedule_.line_axis, target.lanes) {}

  bool Run() {
    if (line_.Of(kernel_.TermRoots()) > kMostTermCost || !FindCodes() || !Regroup()) return false;
    ChooseByteDot();
    ChooseBlock();
    ChooseRun();
    ChoosePrefetches();
    return true;
  }

 private:
  [[nodiscard]] int64_t Typical(int axis) const { return graph_.axes()[axis].typical(); }

  // The weights' codes are the largest load that lies along the line, if that is narrow.
  bool FindCodes() {
    double most = -1;
    for (const NodeId id : graph_.Reach({loop_.term})) {
      const Node& load = graph_[id];
      if (!load.IsLoad()) continue;
      const Flow& flow = line_.flow(load.operands[0]);
      const double volume = graph_.TypicalVolume(load.axes);
      if ((flow.IsContiguous() || IsStrided(flow, load.dtype)) && volume >= most) {
        most = volume;
        codes_ = id;
      }
    }
    return most >= 0 && BitsOf(codes().dtype) <= 8;
  }

  // Makes the term a product of two: the weights with their scales, and the activations.
  bool Regroup() {
    std::vector<Factor> weights;
    std::vector<Factor> activations;
    AxisSet rows = codes().axes & kernel_.result_axes();
    for (const Factor& factor : factors_) {
      const AxisSet axes = graph_[factor.node].axes;
      const bool is_scale = line_.flow(factor.node).IsUniform() &&
                            (axes & kernel_.result_axes() & ~codes().axes) == 0;
      if (is_scale || std::ranges::binary_search(graph_.Reach({factor.node}), codes_)) {
        weights.push_back(factor);
      } else {
        activations.push_back(factor);
        rows &= ~axes;
      }
    }
    if (activations.empty() || weights.empty() || rows == 0) return false;
    row_axis_ = std::ranges::max(Members(rows), {}, [&](int axis) { return Typical(axis); });
    const NodeId first = ProductOf(graph_, activations, Kind::kFloat);
    const NodeId second = ProductOf(graph_, weights, Kind::kFloat);
    loop_.term = graph_.Make(Op::kMultiply, {first, second});
    return true;
  }

  void ChooseByteDot() {
    const Reduction& reduction = *kernel_.reduction();
    const double rows = graph_.TypicalVolume(kernel_.result_axes() & ~codes().axes);
    if (BitsOf(codes().dtype) < 8 && rows > kMostRowsForPackedDots) return;
    if (target_.lanes >= kLeastLanesForByteDots && reduction.siblings.empty() &&
        graph_.IsTrue(reduction.kept) && Typical(schedule_.line_axis) >= kByteDotTerms) {
      loop_.byte_dot = FindByteDot(graph_, factors_, schedule_.line_axis);
    }
  }

  void ChooseBlock() {
    int room = target_.registers / 2;
    // A block of byte dots leaves room in a run for enough of them to fill a line.
    if (loop_.byte_dot) room = std::min(room, kMostTerms / kDotsInLine);
    const auto take = [&](int axis) {
      loop_.block[axis] = static_cast<int>(
          std::clamp<int64_t>(Typical(axis), 1, std::min(kDecodedBlockEdge, room)));
      room /= loop_.block[axis];
      points_ *= loop_.block[axis];
    };
    std::ranges::for_each(Members(kernel_.result_axes() & ~codes().axes), take);
    take(row_axis_);
  }

  // A run is a power of two lines, that leaves no ragged end if it can. A byte dot counts as a
  // line.
  void ChooseRun() {
    const int64_t width = loop_.byte_dot ? kByteDotTerms : target_.lanes;
    const int64_t lines = Typical(schedule_.line_axis) / width;
    const int64_t line_bits = width * line_.flow(codes().operands[0]).step * BitsOf(codes().dtype);
    const auto most =
        std::min<int64_t>({kMostRunLines, kMostTerms / points_, kCacheLineBits / line_bits, lines});
    int64_t run = 1;
    while (2 * run <= most && (lines % (2 * run) == 0 || lines > 64 * run)) run *= 2;
    int& sums = loop_.block[schedule_.line_axis];
    while (sums < run && sums * points_ < kLeastSums) sums *= 2;
    loop_.repeats = static_cast<int>(run / sums * width / target_.lanes);

    // Short axes, as for the halves of a byte, are unrolled just outside it.
    int64_t terms = run * points_;
    for (const int axis : Members(kernel_.reduced_axes() & ~Only(schedule_.line_axis))) {
      if (graph_.axes()[axis].is_dynamic() || Typical(axis) < 1 ||
          Typical(axis) > kDecodedBlockEdge || terms * Typical(axis) > kMostTerms) {
        continue;
      }
      terms *= Typical(axis);
      loop_.unrolled |= Only(axis);
    }
    std::ranges::stable_partition(schedule_.reduced, [&](int axis) {
      return axis != schedule_.line_axis && !Has(loop_.unrolled, axis);
    });
  }

  // Whether the position can be found at any point of a row, whether or not its term is kept.
  [[nodiscard]] bool IsForeseeable(NodeId position) const {
    return std::ranges::none_of(graph_.Reach({position}), [&](NodeId id) {
      return graph_[id].IsLoad() && (graph_[id].axes & kernel_.reduced_axes()) != 0;
    });
  }

  void ChoosePrefetches() {
    const int axis = row_axis_;
    const std::vector<Flow> flows = FlowsAlong(graph_, axis);
    const auto pitch = [&](const Node& load) {
      return static_cast<double>(flows[load.operands[0]].step) * BitsOf(load.dtype);
    };
    for (const NodeId id : graph_.Reach({loop_.term})) {
      const Node& load = graph_[id];
      if (!load.IsLoad() || flows[load.operands[0]].form != Flow::Form::kRamp ||
          (load.axes & kernel_.reduced_axes()) == 0 || !IsForeseeable(load.operands[0])) {
        continue;
      }
      // Scales with the codes' own pitch lie among them.
      const bool comes_along =
          id != codes_ && !flows[load.operands[0]].step_is_dynamic && pitch(load) == pitch(codes());
      if (!comes_along) loop_.prefetched.push_back(id);
    }
    loop_.prefetch_bytes = kBytesAhead;
  }

  [[nodiscard]] const Node& codes() const { return graph_[codes_]; }

  CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  Graph& graph_;
  InPlace& loop_;
  const Target& target_;
  std::vector<Factor> factors_;
  LineCost line_;  // Made after the factors, which it must know.
  NodeId codes_ = 0;
  int row_axis_ = 0;  // The result axis that only the weights read.
  int points_ = 1;    // In the register block.
};

}  // namespace

bool ChooseDecoding(CpuSchedule& schedule, const Reduction& reduction, InPlace& loop,
                    const Target& target) {
  return reduction.monoid == Monoid::kSum && reduction.type == Dtype::kF32 &&
         schedule.line_axis >= schedule.kernel->result_rank &&
         DecodingPlanner(schedule, loop, target).Run();
}

}  // namespace tilepool
