#include "core/schedule/cuda/ordered.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/lanes.h"
#include "core/schedule/cuda/machine.h"

namespace tilepool {
namespace {

constexpr int kOrderedThreads = 256;
constexpr int kOrderedRepeats = 4;
constexpr int kLineThreads = 8;  // Whose lines make a cache line.
constexpr int kCountingThreads = 128;
constexpr int64_t kLeastStepsOfShare = 4;

class OrderedChooser {
 public:
  OrderedChooser(const GpuSchedule& schedule, const Gpu& gpu)
      : schedule_(schedule), gpu_(gpu), extents_(NominalExtents(kernel_)) {
    nest_.block.assign(kernel_.rank(), 1);
    loop_.repeats.assign(kernel_.rank(), 1);
  }

  Choice ForScan(const Partitioning& given) && {
    const int scanned = kernel_.result_rank;
    SetLine(FindCheapestLine(schedule_, schedule_.Roots(), kernel_.result_axes() | Only(scanned),
                             kMostLanes)
                .axis);
    ChooseLanes(given);
    nest_.block[loop_.line_axis] = nest_.lanes;
    if (loop_.line_axis != scanned && HasFewRows()) {
      // Narrow cubes are more, and deep ones keep as many loads under way.
      Take(loop_.line_axis, kLineThreads, 1);
      Take(scanned, 2 * kOrderedThreads, kOrderedRepeats);
    }
    Take(loop_.line_axis, kWarpThreads, 1);
    // With lines across the scan, threads share a row only if there are no other rows for them.
    if (loop_.line_axis == scanned) Take(scanned, kOrderedThreads, kOrderedRepeats);
    for (const int axis : std::views::reverse(nest_.results)) Take(axis, kOrderedThreads / 2, 1);
    Take(scanned, kOrderedThreads / 2, kOrderedRepeats);
    Repeat(scanned);
    Choice choice = Finish(0);
    // A split reads everything twice, so it is only for multiprocessors that would have nothing.
    const int64_t cubes = BlocksOn(kernel_, nest_.block, nest_.results);
    if (2 * cubes <= gpu_.multiprocessors)
      choice.splits = SplitsFor(int64_t{2} * gpu_.multiprocessors, kLeastStepsOfShare);
    return choice;
  }

  Choice ForOrder(const Ranking& ranking) && {
    const int sorted = kernel_.result_rank;
    const int64_t terms = MostOf(schedule_.graph.axes()[sorted]);
    SetLine(sorted);
    extents_[sorted] = std::max<int64_t>(terms, kWarpThreads);
    Take(sorted, kWarpThreads, 1);
    Take(sorted, kOrderedThreads, kOrderedRepeats);
    Repeat(sorted);
    loop_.ranks = MostOf(schedule_.graph.axes()[ranking.rank_axis]);
    loop_.room = PowerOfTwoFrom(
        std::max(std::min(loop_.ranks + nest_.block[sorted], terms), nest_.block[sorted]));
    Choice choice = Finish(ranking.axes());
    // The one cube that merges a row takes in all that each share has kept.
    const int64_t steps = std::max(kLeastStepsOfShare, 64 * loop_.ranks / nest_.block[sorted]);
    choice.splits = SplitsFor(int64_t{4} * gpu_.multiprocessors, steps);
    return choice;
  }

  Choice ForTally(const Tally& tally) && {
    SetLine(tally.term_axis);
    extents_[tally.term_axis] = kCountingThreads;
    Take(tally.term_axis, tally.start ? kWarpThreads : kCountingThreads, 1);
    return Finish(Only(tally.term_axis) | Only(tally.bin_axis));
  }

 private:
  // Whether a thread for each line of rows would leave the memory idle.
  [[nodiscard]] bool HasFewRows() const {
    return ProductOn(extents_, nest_.results) / nest_.lanes <
           int64_t{gpu_.multiprocessors} * kOrderedThreads;
  }

  void SetLine(int axis) {
    loop_.line_axis = axis;
    nest_.results = OrderWith(kernel_.result_axes(), axis);
    nest_.reduced = OrderWith(kernel_.reduced_axes(), axis);
  }

  // As many as suit the first access that is contiguous: a load if there is one, or else the store.
  void ChooseLanes(const Partitioning& given) {
    constexpr int64_t kMostScannedLanes = 8;
    const Graph& graph = schedule_.graph;
    const int line = loop_.line_axis;
    const std::vector<Flow> flows = FlowsAlong(graph, line, kMostLanes);
    std::vector<TensorAccess> accesses;
    for (const NodeId id : graph.Reach(kernel_.TermRoots())) {
      if (graph[id].IsLoad())
        accesses.push_back({graph[id].index, graph[id].dtype, graph[id].operands[0]});
    }
    accesses.push_back({kernel_.store().slot, kernel_.store().dtype, kernel_.store().position});
    const auto first = std::ranges::find_if(
        accesses, [&](const TensorAccess& one) { return flows[one.position].IsContiguous(); });
    if (first == accesses.end()) return;
    const int64_t most = kMostScannedLanes * 4 / std::get<Scan>(kernel_.family).total_bytes();
    FitLanes(schedule_, *first, std::min(most, PowerOfTwoFrom(extents_[line])),
             given.OutermostEdge(line).value_or(0), nest_);
  }

  // Doubles the threads on `axis` until the cube has `most`, or each has at most `each` lines left.
  void Take(int axis, int most, int64_t each) {
    while (nest_.threads < most && nest_.block[axis] * each < extents_[axis]) {
      nest_.block[axis] *= 2;
      nest_.threads *= 2;
      loop_.thread_bits.push_back(axis);
    }
  }

  void Repeat(int axis) {
    loop_.repeats[axis] = static_cast<int>(
        std::min<int64_t>(CeilDivide(extents_[axis], nest_.block[axis]), kOrderedRepeats));
    nest_.block[axis] *= loop_.repeats[axis];
  }

  // A block has all of the axes `whole`.
  Choice Finish(AxisSet whole) {
    Choice choice{.outer = nest_.block,
                  .planes = OptionalEdges(kernel_.rank()),
                  .units = OptionalEdges(kernel_.rank())};
    for (const int axis : Members(whole)) {
      nest_.block[axis] = MostOf(schedule_.graph.axes()[axis]);
      choice.outer[axis] = 0;
    }
    choice.nest = nest_;
    return choice;
  }

  // That give the device about so many `cubes`, each with at least so many `steps`.
  [[nodiscard]] int64_t SplitsFor(int64_t cubes, int64_t steps) const {
    return std::min(cubes / BlocksOn(kernel_, nest_.block, nest_.results),
                    BlocksOn(kernel_, nest_.block, nest_.reduced) / steps);
  }

  const GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Gpu& gpu_;
  std::vector<int64_t> extents_;
  GpuNest nest_;
  GpuInPlace& loop_ = nest_.in_place();
};

// Of a scan's total in one thread, without the lanes that only repeat one.
int64_t TotalBytesOf(const Kernel& kernel, const Scan& scan, const GpuNest& nest) {
  return int64_t{scan.total_bytes()} *
         (nest.in_place().line_axis == kernel.result_rank ? 1 : nest.lanes);
}

}  // namespace

std::optional<Choice> ChooseOrdered(const GpuSchedule& schedule, const Partitioning& given,
                                    const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  if (kernel.Is<Scan>()) return OrderedChooser(schedule, gpu).ForScan(given);
  if (const auto* order = kernel.As<Order>())
    return OrderedChooser(schedule, gpu).ForOrder(order->ranking);
  if (const auto* tally = kernel.As<Tally>()) return OrderedChooser(schedule, gpu).ForTally(*tally);
  return std::nullopt;
}

int64_t OrderedSharedBytes(const Kernel& kernel, const GpuNest& nest) {
  const GpuInPlace& loop = nest.in_place();
  if (const auto* scan = kernel.As<Scan>())
    return int64_t{nest.threads} * loop.repeats[kernel.result_rank] *
           TotalBytesOf(kernel, *scan, nest);
  // An order has a count after its entries.
  if (const Ranking* ranking = kernel.ranking()) return (loop.room + 1) * ranking->entry_bytes();
  return nest.block[std::get<Tally>(kernel.family).bin_axis] * int64_t{sizeof(int64_t)};
}

int64_t OrderedRecordBytes(const Kernel& kernel, const GpuNest& nest) {
  if (const Ranking* ranking = kernel.ranking())
    return nest.in_place().ranks * ranking->entry_bytes();
  const auto* scan = kernel.As<Scan>();
  if (scan == nullptr) return 0;
  // A carry has two totals, and the threads of a row have the same one.
  const int64_t holders =
      nest.threads >> std::ranges::count(nest.in_place().thread_bits, kernel.result_rank);
  return 2 * holders * TotalBytesOf(kernel, *scan, nest);
}

}  // namespace tilepool
