#include "core/schedule/cuda/rowwise.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/arithmetic.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/lanes.h"
#include "core/schedule/held.h"

namespace tilepool {
namespace {

constexpr int kUsualThreads = 128;
constexpr int kMostThreads = 512;
constexpr int kUsualRepeats = 4;
constexpr int kThreadsAcross = 8;  // Whose lines make a cache line.
constexpr size_t kMostHeld = 4;
constexpr int64_t kMostHeldRegisters = 64;
constexpr int64_t kMostUnrolledRow = 2048;  // Nodes times lanes times repeats.

// In points. One cube would take too long over more, since it cannot be cut short.
constexpr int64_t kLongestRow = int64_t{1} << 20;
constexpr int64_t kLongestLonelyRow = int64_t{1} << 16;

class RowwiseChooser {
 public:
  RowwiseChooser(const GpuSchedule& schedule, const Rowwise& rowwise, GpuNest nest)
      : schedule_(schedule),
        graph_(schedule.graph),
        rowwise_(rowwise),
        nodes_(graph_.Reach(schedule.Roots())),
        nest_(std::move(nest)),
        extents_(NominalExtents(kernel_)),
        threads_(kernel_.rank(), 1) {
    // What is held must cover the row that there is.
    for (const int axis : Members(kernel_.reduced_axes())) {
      const GraphAxis& about = graph_.axes()[axis];
      if (about.is_dynamic()) extents_[axis] = PowerOfTwoFrom(about.extent);
    }
  }

  std::optional<Choice> Run(const Partitioning& given, const Gpu& gpu) && {
    const AxisSet all = kernel_.result_axes() | kernel_.reduced_axes();
    loop_.line_axis = FindCheapestLine(schedule_, schedule_.Roots(), all, kMostLanes).axis;
    nest_.results = OrderWith(kernel_.result_axes(), loop_.line_axis);
    nest_.reduced = OrderWith(kernel_.reduced_axes(), loop_.line_axis);
    const int64_t row = ProductOn(extents_, nest_.reduced);
    if (row > kLongestRow) return std::nullopt;
    ChooseLanes(given);
    ChooseThreads();
    ChooseRepeats();

    for (int axis = 0; axis < kernel_.rank(); ++axis)
      nest_.block.push_back(threads_[axis] * loop_.repeats[axis] * LanesOn(axis));
    const int64_t points = row * ProductOn(nest_.block, nest_.results);
    const bool is_lonely = BlocksOn(kernel_, nest_.block, nest_.results) < gpu.multiprocessors / 4;
    if (points > (is_lonely ? kLongestLonelyRow : kLongestRow)) return std::nullopt;

    Choice choice{.outer = nest_.block,
                  .planes = OptionalEdges(kernel_.rank()),
                  .units = OptionalEdges(kernel_.rank())};
    for (const int axis : nest_.reduced) choice.outer[axis] = 0;
    choice.nest = std::move(nest_);
    return choice;
  }

 private:
  [[nodiscard]] int LanesOn(int axis) const { return axis == loop_.line_axis ? nest_.lanes : 1; }
  // How many lines or points each thread has.
  [[nodiscard]] int64_t LeftOn(int axis) const {
    return CeilDivide(extents_[axis], LanesOn(axis) * threads_[axis]);
  }
  [[nodiscard]] int64_t LeftOfRow() const {
    int64_t left = 1;
    for (const int axis : nest_.reduced) left *= LeftOn(axis);
    return left;
  }

  // 16 bytes of the largest load.
  void ChooseLanes(const Partitioning& given) {
    const int line = loop_.line_axis;
    const std::vector<Flow> flows = FlowsAlong(graph_, line, kMostLanes);
    std::vector<NodeId> loads = nodes_;
    std::erase_if(loads, [&](NodeId id) {
      return !graph_[id].IsLoad() || !flows[graph_[id].operands[0]].IsContiguous();
    });
    if (loads.empty()) return;
    const Node& largest = graph_[std::ranges::max(
        loads, {}, [&](NodeId id) { return graph_.TypicalVolume(graph_[id].axes); })];
    const int64_t most = std::min({int64_t{kMostLanes} / 2, PowerOfTwoFrom(extents_[line]),
                                   kMostUnrolledRow / std::ssize(nodes_)});
    FitLanes(schedule_,
             {.slot = largest.index, .dtype = largest.dtype, .position = largest.operands[0]}, most,
             given.OutermostEdge(line).value_or(0), nest_);
  }

  // Doubles the threads on `axis` while they have work, and `wanted` holds.
  void Take(int axis, auto wanted) {
    while (LeftOn(axis) > 1 && wanted()) {
      threads_[axis] *= 2;
      nest_.threads *= 2;
      loop_.thread_bits.push_back(axis);
    }
  }

  // Enough threads share a row to coalesce their loads, and to leave each only a few lines.
  void ChooseThreads() {
    const bool along = loop_.line_axis >= kernel_.result_rank;
    Take(loop_.line_axis, [&] { return nest_.threads < (along ? kWarpThreads : kThreadsAcross); });
    for (const int axis : std::views::reverse(nest_.reduced))
      Take(axis, [&] { return nest_.threads < kMostThreads && LeftOfRow() > kUsualRepeats; });
    for (const int axis : std::views::reverse(nest_.results))
      Take(axis, [&] { return nest_.threads < kUsualThreads; });
  }

  void ChooseRepeats() {
    const std::vector<Flow> flows = FlowsAlong(graph_, loop_.line_axis, nest_.lanes);
    loop_.held = FindHeld(kernel_, rowwise_, kMostHeld, [&](NodeId id) {
      return flows[id].form == Flow::Form::kVaried && graph_[id].reads;
    });
    // A value is mostly dead by the time that the next sweep's is made.
    const int64_t registers = CeilDivide(std::ssize(loop_.held), 2) * BitsOf(graph_.real()) / 32;
    const int64_t most = std::min(kMostHeldRegisters / std::max<int64_t>(registers, 1),
                                  kMostUnrolledRow / std::ssize(nodes_)) /
                         nest_.lanes;
    const bool fits = LeftOfRow() <= std::max<int64_t>(most, 1);
    if (!fits) loop_.held.clear();

    loop_.repeats.assign(kernel_.rank(), 1);
    int64_t room = fits ? LeftOfRow() : std::clamp<int64_t>(most, 1, kUsualRepeats);
    for (const int axis : std::views::reverse(nest_.reduced)) {
      loop_.repeats[axis] = static_cast<int>(std::min(LeftOn(axis), room));
      room /= loop_.repeats[axis];
    }
  }

  const GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Graph& graph_;
  const Rowwise& rowwise_;
  const std::vector<NodeId> nodes_;
  GpuNest nest_;
  GpuInPlace& loop_ = nest_.in_place();
  std::vector<int64_t> extents_;
  std::vector<int64_t> threads_;  // By axis.
};

}  // namespace

std::optional<Choice> ChooseRowwise(const GpuSchedule& schedule, const Rowwise& rowwise,
                                    GpuNest nest, const Partitioning& given, const Stated& stated,
                                    const Gpu& gpu) {
  const bool is_empty =
      std::ranges::any_of(Members(schedule.kernel->reduced_axes()),
                          [&](int axis) { return schedule.graph.axes()[axis].extent == 0; });
  if (is_empty || stated.uncut || stated.has_planes || stated.has_units || stated.leaf > Leaf::kFma)
    return std::nullopt;
  return RowwiseChooser(schedule, rowwise, std::move(nest)).Run(given, gpu);
}

int64_t SharedBytesOf(const GpuSchedule& schedule, const Rowwise& rowwise, const GpuNest& nest) {
  const int lanes = nest.in_place().line_axis >= schedule.kernel->result_rank ? 1 : nest.lanes;
  int bits = 0;
  for (const Reduction& sweep : rowwise.sweeps) bits = std::max(bits, schedule.BitsOfTotal(sweep));
  return int64_t{nest.threads} * lanes * bits / 8;
}

}  // namespace tilepool
