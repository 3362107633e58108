#include "core/schedule/cpu/in_place.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/arithmetic.h"
#include "core/schedule/bounds.h"
#include "core/schedule/chain.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/decoding.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {
namespace {

constexpr int kMostUnrolledCost = 256;  // Of a register block's terms, which bounds compile time.
constexpr int kMostWindowCost = 768;    // The same, for all of an unrolled window's.
constexpr double kLeastPointsToUnroll = 1e5;
constexpr int kBlockEdge = 4;
constexpr int64_t kWindowPoints = 64;  // A reduction this small is always done in one step.
constexpr int64_t kMostTaps = 7;       // On an axis that is unrolled.
constexpr int kPrefetchBytes = 8192;
constexpr int kSpreadPrefetchBytes = 4096;  // Shared among the target's streams.
constexpr int kNextSweepBytes = 65536;      // Past the rows that a step sweeps.
constexpr int kStreams = 8;                 // Rows that a sum across lines reads side by side.
constexpr double kLongRow = 2048;  // More of them at once would share sets of the nearest cache.
constexpr double kLeastSpreadBytes = 32768;
constexpr int64_t kTransposedEdge = 64;

class InPlacePlanner {
 public:
  InPlacePlanner(CpuSchedule& schedule, const Target& target)
      : schedule_(schedule),
        graph_(schedule.graph),
        target_(target),
        extents_(ExtentsOf(kernel_)) {}

  Preference Run(const Stated& stated) {
    schedule_.permutes = true;
    if (reduction_ != nullptr) loop_.term = reduction_->term;
    FindRaggedAxes();
    ChooseLine();
    ChooseOrders();
    loop_.block.assign(kernel_.rank(), 1);
    if (reduction_ != nullptr) {
      ChooseRegisters(stated.units);
      AxisSet known = kernel_.result_axes();
      if (!IsAlong()) known &= ~Only(schedule_.line_axis);
      schedule_.bounds = FindBounds(graph_, reduction_->kept, kernel_.reduced_axes(), known);
      if (schedule_.bounds) loop_.unrolled &= ~Only(schedule_.bounds->axis);
      ChooseSpread();
    }
    ChoosePrefetches();
    schedule_.peels = graph_.Reach(schedule_.Roots()).size() <= kMostPeeledNodes;
    return ChooseEdges();
  }

 private:
  [[nodiscard]] bool IsAlong() const { return schedule_.line_axis >= kernel_.result_rank; }

  [[nodiscard]] std::vector<NodeId> TermRoots() const {
    std::vector<NodeId> roots = kernel_.TermRoots();
    roots.front() = loop_.term;
    return roots;
  }

  [[nodiscard]] bool IsWindow() const {
    return graph_.TypicalVolume(kernel_.reduced_axes()) <= kWindowPoints;
  }

  void FindRaggedAxes() {
    if (reduction_ == nullptr) return;
    const std::optional<WalkBounds> bounds =
        FindBounds(graph_, reduction_->kept, kernel_.reduced_axes(), kernel_.result_axes());
    if (bounds && graph_[bounds->begin].reads) ragged_ = graph_[bounds->begin].axes;
  }

  // The cost of a point with lines along `chain`.
  [[nodiscard]] double PointCost(const std::vector<int>& chain) const {
    AxisSet axes = 0;
    for (const int axis : chain) axes |= Only(axis);
    const LineCost line(schedule_, chain.empty() ? -1 : chain[0], target_.lanes);
    const double lanes = line.BusyLanes(graph_.TypicalVolume(axes));
    if (reduction_ == nullptr) return line.OfStore() / lanes;
    const double terms = std::max(graph_.TypicalVolume(kernel_.reduced_axes()), 1.0);
    const double per_result = chain[0] >= kernel_.result_rank ? kFoldCost : line.OfStore() / lanes;
    const bool is_paired = chain[0] < kernel_.result_rank && PairsPoints(chain[0]);
    const double hoisted = is_paired ? CostOfPoints(line) * (1 - (1 / terms)) : 0;
    return ((line.Of(TermRoots()) - hoisted) / lanes) + (per_result / terms);
  }

  // Of the loads that read no reduced axis, such as the coordinates of a line of points that each
  // term is paired with. They leave the loop, so it matters little how they lie.
  [[nodiscard]] double CostOfPoints(const LineCost& line) const {
    std::vector<NodeId> loads = graph_.Reach(TermRoots());
    std::erase_if(loads, [&](NodeId id) {
      return !graph_[id].IsLoad() || (graph_[id].axes & kernel_.reduced_axes()) != 0;
    });
    return line.Of(loads) - line.Of({});
  }

  void ChooseLine() {
    point_cost_ = kernel_.rank() == 0 ? PointCost({}) : HUGE_VAL;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if (Has(ragged_, axis)) continue;
      const bool by_position = reduction_ != nullptr && reduction_->position_type;
      std::vector<int> chain = by_position ? std::vector{axis} : FindChain(schedule_, axis);
      if (const double cost = PointCost(chain); cost <= point_cost_) {
        point_cost_ = cost;
        schedule_.line_axis = axis;
        schedule_.chain = std::move(chain);
      }
    }
  }

  void ChooseOrders() {
    int result_line = schedule_.line_axis;
    if (IsAlong() && kernel_.result_rank > 0) {
      result_line = FindCheapestLine(schedule_, {}, kernel_.result_axes(), target_.lanes).axis;
    }
    schedule_.results = OrderWith(kernel_.result_axes(), result_line);
    schedule_.reduced = OrderWith(kernel_.reduced_axes(), schedule_.line_axis);
    if (reduction_ != nullptr || kernel_.rank() < 2) return;

    // A map that gathers does best in squares, with the axis that it would rather run along next.
    const AxisSet others = kernel_.result_axes() & ~Only(result_line);
    const std::vector<NodeId> reads = {kernel_.store().value};
    const LineCost line(schedule_, result_line, target_.lanes);
    const int second = FindCheapestLine(schedule_, reads, others, target_.lanes).axis;
    transposes_ = std::ranges::any_of(
        graph_.Reach(reads), [&, across = LineCost(schedule_, second, target_.lanes)](NodeId id) {
          if (!graph_[id].IsLoad()) return false;
          const NodeId position = graph_[id].operands[0];
          return across.flow(position).IsContiguous() && !line.flow(position).IsUniform() &&
                 !line.flow(position).IsContiguous();
        });
    const int next = transposes_ ? second : AxisAfterRows(others);
    if (next < 0) return;
    schedule_.results = OrderWith(others, next);
    schedule_.results.push_back(result_line);
  }

  // For a map that puts a large tensor's rows in another order: the axis among `others` on which
  // that has its next row, or -1. Scattered writes need not be waited for, but scattered reads do.
  [[nodiscard]] int AxisAfterRows(AxisSet others) const {
    std::vector<NodeId> loads = graph_.Reach({kernel_.store().value});
    std::erase_if(loads, [&](NodeId id) { return !graph_[id].IsLoad() || !IsLarge(id); });
    const int line = schedule_.line_axis;
    const int64_t row_bits = graph_.axes()[line].typical() * BitsOf(kernel_.store().dtype);
    if (loads.size() != 1 || schedule_.chain.size() != 1 || row_bits % kCacheLineBits != 0 ||
        graph_[kernel_.store().position].reads) {
      return -1;
    }
    for (const int axis : Members(others)) {
      if (FindRunAt(schedule_, graph_[loads[0]].operands[0], {axis, line}, Only(line)).size() == 2)
        return axis;
    }
    return -1;
  }

  [[nodiscard]] double BytesOf(NodeId load) const {
    return graph_.TypicalVolume(graph_[load].axes) * BitsOf(graph_[load].dtype) / 8;
  }

  // Whether a load goes through more than a worker's cache holds.
  [[nodiscard]] bool IsLarge(NodeId load) const {
    return BytesOf(load) > static_cast<double>(target_.stage_cache_bytes);
  }

  // Short rows that lay side by side would be one stream, read out of order.
  void ChooseSpread() {
    if (!IsAlong() || schedule_.bounds) return;
    double most = kLeastSpreadBytes;
    for (const NodeId id : graph_.Reach(TermRoots())) {
      if (!graph_[id].IsLoad() || BytesOf(id) <= most) continue;
      most = BytesOf(id);
      for (const int axis : Members(graph_[id].axes & kernel_.result_axes())) {
        if (loop_.block[axis] > 1) loop_.spread_axis = axis;
      }
    }
  }

  // A processor's own prefetcher stops at the end of each page.
  void ChoosePrefetches() {
    // A window's taps go over the same few lines.
    if (transposes_ || loop_.repeats > 0 || schedule_.line_axis < 0 ||
        (reduction_ != nullptr && !IsAlong() && IsWindow())) {
      return;
    }
    const bool spreads = loop_.spread_axis >= 0;
    // Siblings' operands are streams of their own, however few rows the block has.
    const bool has_siblings = reduction_ != nullptr && !reduction_->siblings.empty() && IsAlong();
    const LineCost line(schedule_, schedule_.line_axis, target_.lanes);
    for (const NodeId id :
         graph_.Reach(reduction_ != nullptr ? TermRoots() : kernel_.StoreRoots())) {
      if (graph_[id].IsLoad() && line.flow(graph_[id].operands[0]).IsContiguous() &&
          (spreads ? Has(graph_[id].axes, loop_.spread_axis)
                   : IsLarge(id) || (has_siblings && BytesOf(id) > kLeastSpreadBytes))) {
        loop_.prefetched.push_back(id);
      }
    }
    // With more streams, each looks less far ahead.
    int streams = 1;
    for (int i = 0; i < kernel_.result_rank; ++i) streams = std::max(streams, loop_.block[i]);
    loop_.prefetch_bytes =
        kPrefetchBytes / (reduction_ != nullptr && !IsAlong() ? kStreams : streams);
    if (spreads || has_siblings) loop_.prefetch_bytes = kSpreadPrefetchBytes / target_.streams;
    if (SweepsImages()) loop_.prefetch_bytes = kNextSweepBytes;
  }

  // Whether a block that is one line wide sweeps an image once for each line of its channels, as
  // for the gradient of depthwise weights. What lies just ahead is then not what it reads next.
  [[nodiscard]] bool SweepsImages() const {
    if (reduction_ == nullptr || IsAlong()) return false;
    return loop_.block[schedule_.line_axis] == 1 && std::popcount(kernel_.reduced_axes()) > 1 &&
           graph_.axes()[schedule_.line_axis].typical() >= 2 * int64_t{target_.lanes};
  }

  // How many lines of sums may be under way at once.
  [[nodiscard]] int MostAccumulators() const {
    const int registers = schedule_.BitsOfTotal(*reduction_) / 32;
    const double cost = LineCost(schedule_, schedule_.line_axis, target_.lanes).Of(TermRoots());
    return std::max(
        1, std::min(target_.registers / 2 / registers, static_cast<int>(kMostUnrolledCost / cost)));
  }

  void ChooseRegisters(const Edges& units) {
    if (ChooseDecoding(schedule_, *reduction_, loop_, target_)) {
      if (units != Units() && TakeStatedBlock(units)) {
        loop_.repeats = 0;
        loop_.byte_dot.reset();
        loop_.prefetched.clear();
        loop_.unrolled = 0;
      }
      return;
    }
    if (!TakeStatedBlock(units)) ChooseBlock();
    UnrollWindow();
  }

  // The register block, or a run of them, as edges.
  [[nodiscard]] Edges Granule() const {
    Edges edges(loop_.block.begin(), loop_.block.end());
    if (schedule_.line_axis >= 0)
      edges[schedule_.line_axis] *= int64_t{target_.lanes} * std::max(loop_.repeats, 1);
    return edges;
  }

  [[nodiscard]] Edges Units() const {
    Edges units = Granule();
    std::ranges::replace(units, 1, 0);
    return units;
  }

  // With a window's taps unrolled, their offsets are constants and their masks leave the loops.
  void UnrollWindow() {
    if (IsAlong() || graph_.TypicalVolume(kernel_.result_axes() | kernel_.reduced_axes()) <
                         kLeastPointsToUnroll) {
      return;
    }
    double cost = LineCost(schedule_, schedule_.line_axis, target_.lanes).Of(TermRoots());
    for (const int edge : loop_.block) cost *= edge;
    for (const int axis : std::views::reverse(schedule_.reduced)) {
      cost *= static_cast<double>(extents_[axis]);
      if (graph_.axes()[axis].is_dynamic() || extents_[axis] > kMostTaps || cost > kMostWindowCost)
        return;
      loop_.unrolled |= Only(axis);
    }
  }

  bool TakeStatedBlock(const Edges& units) {
    if (std::ranges::all_of(units, [](int64_t edge) { return edge == 0; })) return false;
    Edges block(kernel_.rank(), 1);
    int64_t accumulators = 1;
    for (int i = 0; i < kernel_.rank(); ++i) {
      if (units[i] == 0) continue;
      if (i < kernel_.result_rank) block[i] = units[i];
      if (i == schedule_.line_axis) block[i] = CeilDivide(units[i], target_.lanes);
      accumulators = SaturatingMultiply(accumulators, block[i]);
    }
    if (accumulators > MostAccumulators()) return false;
    loop_.block.assign(block.begin(), block.end());
    return true;
  }

  // Unrolls the result axes along which a load is reused, the shortest first, and then the line.
  void ChooseBlock() {
    AxisSet reusing = 0;
    AxisSet read = 0;
    bool reads_memory = false;
    for (const NodeId id : graph_.Reach(TermRoots())) {
      if (!graph_[id].IsLoad()) continue;
      read |= graph_[id].axes;
      reads_memory |= IsLarge(id);
      if (Has(graph_[id].axes, schedule_.line_axis)) reusing |= ~graph_[id].axes;
    }
    const auto typical = [&](int axis) { return graph_.axes()[axis].typical(); };
    reusing &= read & kernel_.result_axes() & ~ragged_;
    auto axes = Members(IsAlong() ? reusing : WithoutTwins(reusing));
    std::ranges::stable_sort(axes, {}, typical);
    const auto varies = [&](int axis) { return typical(axis) > 1; };
    const int edge =
        IsAlong() && std::ranges::count_if(axes, varies) == 1 ? target_.streams : kBlockEdge;
    int room = MostAccumulators();
    for (const int axis : axes) {
      loop_.block[axis] =
          static_cast<int>(std::clamp<int64_t>(typical(axis), 1, std::min(edge, room)));
      room /= loop_.block[axis];
    }
    AxisSet chain = 0;
    for (const int axis : schedule_.chain) chain |= Only(axis);
    const double lines = std::floor(graph_.TypicalVolume(chain) / target_.lanes);
    // Across lines, a longer block reads more of each row before it jumps to the next.
    if (IsAlong() || !reads_memory || lines < room) room = std::min(kBlockEdge, room);
    loop_.block[schedule_.line_axis] =
        static_cast<int>(std::clamp<double>(lines, 1, std::bit_floor(static_cast<unsigned>(room))));

    // A lone line of sums would wait for each add, so neighbouring rows join it.
    if (IsAlong() || !axes.empty() || lines >= 2 || schedule_.results.size() < 2) return;
    const int rows = schedule_.results[schedule_.results.size() - 2];
    if (!Has(chain | ragged_, rows))
      loop_.block[rows] = static_cast<int>(std::clamp<int64_t>(typical(rows), 1, room));
  }

  // Of result axes that the same loads read, this keeps the innermost that can fill a block.
  [[nodiscard]] AxisSet WithoutTwins(AxisSet axes) const {
    const std::vector<NodeId> nodes = graph_.Reach(TermRoots());
    for (const int inner : Members(axes)) {
      if (graph_.axes()[inner].typical() < kBlockEdge) continue;
      AxisSet twins = Only(inner) - 1;
      for (const NodeId id : nodes) {
        const AxisSet read = graph_[id].axes;
        if (graph_[id].IsLoad()) twins &= Has(read, inner) ? read : ~read;
      }
      axes &= ~twins;
    }
    return axes;
  }

  [[nodiscard]] Preference ChooseEdges() const {
    Preference preferred{.units = Units(), .granule = Granule()};
    if (IsAlong() && !schedule_.results.empty() &&
        target_.lanes % preferred.granule[schedule_.results.back()] == 0) {
      preferred.granule[schedule_.results.back()] = target_.lanes;
    }
    for (const int axis : schedule_.reduced) {
      if ((IsWindow() && !graph_.axes()[axis].is_dynamic()) || Has(loop_.unrolled, axis))
        preferred.granule[axis] = RoundUp(extents_[axis], preferred.granule[axis]);
    }

    const double point_time = point_cost_ * kNanosecondsPerCost;
    schedule_.cost =
        point_time * VolumeOf(extents_, schedule_.reduced) * VolumeOf(extents_, schedule_.results);
    Edges step =
        StepEdges(preferred.granule, (loop_.spread_axis < 0 ? 1 : 2) * kStepTime / point_time);
    if (IsAlong()) EvenOut(step, preferred.granule);
    ShareOut(schedule_, step, target_.workers, preferred);
    return preferred;
  }

  // Where the results make only a few steps, shrinks those until each worker gets as many.
  void EvenOut(Edges& step, const Edges& granule) const {
    const AxisOrder& results = schedule_.results;
    const double steps = std::ceil(VolumeOf(extents_, results) / VolumeOf(step, results));
    const double even = std::ceil(steps / target_.workers) * target_.workers;
    if (even == steps || steps > kCubesPerWorker * target_.workers ||
        schedule_.cost < even * kLeastCubeTime) {
      return;
    }
    for (const int axis : results) step[axis] = granule[axis];
    GrowToPieces(step, extents_, results, even, HUGE_VAL);
  }

  // Whether it pairs each line of results with the same terms: no load has a row of lines for each.
  [[nodiscard]] bool PairsPoints(int line_axis) const {
    return KindOf(reduction_->type) == Kind::kFloat &&
           std::ranges::none_of(graph_.Reach(TermRoots()), [&](NodeId id) {
             const Node& node = graph_[id];
             return node.IsLoad() && Has(node.axes, line_axis) &&
                    (node.axes & kernel_.reduced_axes()) != 0;
           });
  }

  [[nodiscard]] Edges StepEdges(Edges edges, double points) const {
    if (transposes_) {
      Grow(edges, extents_, {schedule_.line_axis}, kTransposedEdge);
      Grow(edges, extents_, AxisOrder(schedule_.results.begin(), schedule_.results.end() - 1),
           points / static_cast<double>(edges[schedule_.line_axis]));
      return edges;
    }
    AxisOrder results;
    for (const int axis : schedule_.results) {
      if (!Has(ragged_, axis)) results.push_back(axis);
    }
    double terms = points;
    if (reduction_ != nullptr && !IsAlong()) {
      // Long rows are read a few at a time, and short ones many.
      const double whole = VolumeOf(extents_, schedule_.reduced);
      const double at_once = VolumeOf(PairsPoints(schedule_.line_axis) ? edges : extents_, results);
      terms = at_once >= kLongRow ? kStreams : std::max<double>(kStreams, points / at_once);
      if (whole <= kWindowPoints) terms = whole;
    }
    Grow(edges, extents_, schedule_.reduced, terms);
    Grow(edges, extents_, results, points / VolumeOf(edges, schedule_.reduced));
    return edges;
  }

  CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  Graph& graph_;
  InPlace& loop_ = schedule_.main_loop.emplace<InPlace>();
  const Reduction* const reduction_ = kernel_.reduction();  // Null for a map.
  const Target& target_;
  Edges extents_;
  double point_cost_ = 0;
  bool transposes_ = false;
  // Along these, each result's walk begins where a tensor says. Neighbours that shared a line, a
  // block or a step would walk one another's terms.
  AxisSet ragged_ = 0;
};

}  // namespace

Preference PreferInPlace(CpuSchedule& schedule, const Stated& stated, const Target& target) {
  return InPlacePlanner(schedule, target).Run(stated);
}

void SizeInPlace(CpuSchedule& schedule, const Edges& step) {
  const Reduction* reduction = schedule.kernel->reduction();
  if (reduction == nullptr) return;
  schedule.accumulator_elements =
      RoundUp(static_cast<int64_t>(VolumeOf(step, schedule.results)), 32);
  schedule.accumulator_bytes = schedule.accumulator_elements * schedule.BitsOfTotal(*reduction) / 8;
}

}  // namespace tilepool
