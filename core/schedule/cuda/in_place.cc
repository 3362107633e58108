#include "core/schedule/cuda/in_place.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/arithmetic.h"
#include "core/schedule/bounds.h"
#include "core/schedule/chain.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/alignment.h"
#include "core/schedule/cuda/lanes.h"

namespace tilepool {
namespace {

constexpr int kThreads = 256;
constexpr int kSectorBits = 256;
constexpr int64_t kLongRow = 4096;      // That needs no chain to fill a block.
constexpr int64_t kMostUnrolled = 768;  // Nodes times lanes times repeats.
constexpr int64_t kMostUnrolledSquare = 4096;
constexpr int64_t kMostTotals = 64;  // Registers.

// The largest piece, of at most `most`, that cuts `count` evenly.
int64_t EvenPiece(int64_t count, int64_t most) {
  return CeilDivide(count, CeilDivide(count, std::max<int64_t>(most, 1)));
}

class InPlaceChooser {
 public:
  InPlaceChooser(GpuSchedule& schedule, GpuNest nest, const Stated& stated, const Gpu& gpu)
      : schedule_(schedule),
        graph_(schedule.graph),
        stated_(stated),
        gpu_(gpu),
        roots_(kernel_.reduction() != nullptr ? kernel_.TermRoots() : kernel_.StoreRoots()),
        nodes_(std::ssize(graph_.Reach(roots_))),
        nest_(std::move(nest)),
        extents_(NominalExtents(kernel_)),
        threads_(kernel_.rank(), 1) {}

  Choice Run(const Partitioning& given) && {
    ChooseLine();
    ChooseLanes(given);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if (stated_.box[axis] > 0) extents_[axis] = std::min(extents_[axis], stated_.box[axis]);
    }
    if (kernel_.reduction() != nullptr) {
      const AxisSet varied = nest_.lanes > 1 ? Only(loop_.line_axis) : 0;
      schedule_.bounds = FindBounds(graph_, kernel_.reduction()->kept, kernel_.reduced_axes(),
                                    kernel_.result_axes() & ~varied);
    }
    loop_.repeats.assign(kernel_.rank(), 1);
    if (kernel_.Is<Map>() && !stated_.uncut) ChooseCross();
    if (const auto* contract = kernel_.As<Contract>()) ShareLoads(contract->product);
    if (!stated_.uncut && loop_.line_axis >= 0) ChooseThreads();
    if (loop_.cross_axis < 0) ChooseRepeats();
    return std::move(*this).Finish();
  }

 private:
  [[nodiscard]] bool LinesAreTerms() const { return loop_.line_axis >= kernel_.result_rank; }
  [[nodiscard]] int LanesOn(int axis) const {
    return axis == loop_.line_axis || axis == loop_.cross_axis ? nest_.lanes : 1;
  }
  // How many lines or points there are on `axis`, and how many each thread has left to take.
  [[nodiscard]] int64_t CountOn(int axis) const {
    return CeilDivide(extents_[axis], LanesOn(axis));
  }
  [[nodiscard]] int64_t LeftOn(int axis) const {
    return CeilDivide(CountOn(axis), threads_[axis] * loop_.repeats[axis]);
  }
  [[nodiscard]] int64_t LeftOn(const AxisOrder& axes) const {
    int64_t left = 1;
    for (const int axis : axes) left = SaturatingMultiply(left, LeftOn(axis));
    return left;
  }
  [[nodiscard]] int64_t BusyThreads() const {
    return int64_t{gpu_.multiprocessors} * gpu_.threads_per_multiprocessor / 2;
  }

  // The loads and the store that move along `axis` element by element, the largest first.
  [[nodiscard]] std::vector<TensorAccess> ContiguousOn(int axis) const {
    std::vector<TensorAccess> accesses;
    for (const Store& store : kernel_.stores) {
      if (axis < kernel_.result_rank) accesses.push_back({store.slot, store.dtype, store.position});
    }
    for (const NodeId id : graph_.Reach(roots_)) {
      const Node& node = graph_[id];
      if (node.IsLoad()) accesses.push_back({node.index, node.dtype, node.operands[0]});
    }
    const std::vector<Flow> flows = FlowsAlong(graph_, axis, kMostLanes);
    std::erase_if(accesses,
                  [&](const TensorAccess& one) { return !flows[one.position].IsContiguous(); });
    std::ranges::stable_sort(accesses, std::greater(), [&](const TensorAccess& one) {
      return graph_.TypicalVolume(graph_[one.position].axes);
    });
    return accesses;
  }

  void ChooseLine() {
    const AxisSet all = kernel_.result_axes() | kernel_.reduced_axes();
    const std::vector<NodeId> priced = kernel_.TermRoots();
    const int line = all == 0 ? -1 : FindCheapestLine(schedule_, priced, all, kMostLanes).axis;
    loop_.line_axis = line;
    nest_.results = OrderWith(kernel_.result_axes(), line);
    nest_.reduced = OrderWith(kernel_.reduced_axes(), line);
    if (line < 0 || stated_.anything) return;

    // Only the chain's last axis is cut, so it ends where its rows are long enough.
    int64_t length = 1;
    for (const int axis : FindChain(schedule_, line)) {
      if (length == 0 || length >= (length % kMostLanes == 0 ? kLongRow : 4 * kLongRow)) break;
      length = SaturatingMultiply(length, graph_.axes()[axis].extent);
      loop_.chain.push_back(axis);
      if (axis != line)
        extents_[line] = SaturatingMultiply(extents_[line], std::exchange(extents_[axis], 1));
    }
    if (loop_.chain.size() == 1) loop_.chain.clear();
  }

  // 16 bytes of the widest type.
  void ChooseLanes(const Partitioning& given) {
    const int line = loop_.line_axis;
    const std::vector<TensorAccess> accesses =
        line < 0 ? std::vector<TensorAccess>() : ContiguousOn(line);
    if (accesses.empty()) return;
    int64_t most =
        std::min({int64_t{kMostLanes}, PowerOfTwoFrom(extents_[line]), kMostUnrolled / nodes_});
    for (const TensorAccess& access : accesses)
      most = std::min<int64_t>(most, kLineBits / BitsOf(access.dtype));
    FitLanes(schedule_, accesses.front(), most,
             std::gcd(given.OutermostEdge(line).value_or(0), stated_.units[line]), nest_);
  }

  // Whether all of `axis`, and of any stated tile, comes in whole lines.
  [[nodiscard]] bool HasWholeLines(int axis) const {
    return graph_.axes()[axis].extent % nest_.lanes == 0 &&
           stated_.outermost[axis] % nest_.lanes == 0 &&
           stated_.innermost[axis] % nest_.lanes == 0 && stated_.units[axis] % nest_.lanes == 0;
  }

  // Where a load runs across the lines, a thread takes a square, so that it too loads whole lines.
  void ChooseCross() {
    const int line = loop_.line_axis;
    if (nest_.lanes == 1 || !HasWholeLines(line) ||
        nodes_ * nest_.lanes * nest_.lanes > kMostUnrolledSquare)
      return;
    for (const int axis : Members(kernel_.result_axes() & ~Only(line) & ~SetOf(loop_.chain))) {
      const std::vector<Flow> flows = FlowsAlong(graph_, axis, nest_.lanes);
      const Alignment alignment(schedule_, GpuNest{.lanes = nest_.lanes, .aligned = Only(axis)},
                                axis);
      for (const NodeId id : graph_.Reach(roots_)) {
        const Node& load = graph_[id];
        if (!load.IsLoad() || !Has(load.axes, line) || !HasWholeLines(axis) ||
            BitsOf(load.dtype) < 8 || BitsOf(load.dtype) * nest_.lanes > 2 * kLineBits ||
            !graph_.IsTrue(load.operands[1]) || !flows[load.operands[0]].IsContiguous() ||
            !IsLinear(graph_, load.operands[0]) ||
            alignment.MultipleOf(load.index, load.dtype, load.operands[0]) < nest_.lanes)
          continue;
        loop_.cross_axis = axis;
        loop_.crossed = id;
        return;
      }
    }
  }

  [[nodiscard]] int64_t TotalRegisters() const {
    const int64_t points = ProductOn({loop_.repeats.begin(), loop_.repeats.end()}, nest_.results);
    return kernel_.reduction() != nullptr
               ? points * nest_.lanes * schedule_.BitsOfTotal(*kernel_.reduction()) / 32
               : 1;
  }

  [[nodiscard]] int64_t RoomToRepeat() const {
    const int64_t room = kMostUnrolled / (nodes_ * nest_.lanes * Product(loop_.repeats));
    return room < 8 ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(room))) : room;
  }

  static int64_t Product(const std::vector<int>& numbers) {
    return std::reduce(numbers.begin(), numbers.end(), int64_t{1}, std::multiplies());
  }

  // A thread takes several points of a skinny contraction's short side, which then share the loads
  // of the long one.
  void ShareLoads(const Contraction& contraction) {
    const bool few_rows =
        graph_.TypicalVolume(contraction.row_axes) <= graph_.TypicalVolume(contraction.column_axes);
    for (const int axis : Members(few_rows ? contraction.row_axes : contraction.column_axes)) {
      if (axis == loop_.line_axis) continue;
      const int64_t room =
          std::min({kMostTotals / TotalRegisters(), RoomToRepeat(), 8 / Product(loop_.repeats)});
      loop_.repeats[axis] = static_cast<int>(EvenPiece(CountOn(axis), room));
    }
  }

  // Doubles the threads on `axis` while they have work, until the cube has `most`. It stops short
  // where too many of them would be idle.
  void Take(int axis, int64_t most, int64_t most_on_axis = kTooMany) {
    const int64_t unit =
        std::max<int64_t>(stated_.units[axis] / LanesOn(axis), loop_.repeats[axis]);
    const int64_t count = std::min(CeilDivide(CountOn(axis), unit), most_on_axis);
    while (nest_.threads < most && threads_[axis] < count) {
      const int64_t idle = RoundUp(count, 2 * threads_[axis]) - count;
      if (threads_[axis] >= kWarpThreads && idle > count / 8) return;
      threads_[axis] *= 2;
      nest_.threads *= 2;
      loop_.thread_bits.push_back(axis);
    }
  }

  void Take(const AxisOrder& axes, int64_t most) {
    for (const int axis : std::views::reverse(axes)) Take(axis, std::min<int64_t>(most, kThreads));
  }

  void ChooseThreads() {
    if (stated_.has_planes) {
      TakeStatedPlanes();
      return;
    }
    if (kernel_.reduction() != nullptr) {
      TakeTerms();
    } else {
      TakeTransposed();
    }
    Take(nest_.results, kThreads);
  }

  // Threads share a result's terms to coalesce their loads, or if results are too few.
  void TakeTerms() {
    Take(loop_.line_axis, kWarpThreads);
    const int64_t wanted =
        std::min(BusyThreads() / LeftOn(nest_.results) / nest_.threads, LeftOn(nest_.reduced) / 4);
    Take(nest_.reduced, SaturatingMultiply(nest_.threads, wanted));
  }

  // Where a load runs across the lines, a warp covers whole sectors both ways.
  void TakeTransposed() {
    if (loop_.cross_axis >= 0) {
      Take(loop_.line_axis, kWarpThreads / 4);
      Take(loop_.cross_axis, kThreads / 2);
      Take(loop_.line_axis, kThreads);
      return;
    }
    const std::vector<TensorAccess> along = ContiguousOn(loop_.line_axis);
    const AxisSet line = Only(loop_.line_axis);
    for (const int axis : Members(kernel_.result_axes() & ~line)) {
      for (const TensorAccess& access : ContiguousOn(axis)) {
        if (along.empty() || (graph_[access.position].axes & line) == 0 || extents_[axis] == 1)
          continue;
        Take(loop_.line_axis, kSectorBits / (nest_.lanes * BitsOf(along.front().dtype)));
        Take(axis, kWarpThreads);
        Take(loop_.line_axis, kThreads / 2);
        Take(axis, kThreads);
        return;
      }
    }
  }

  void TakeStatedPlanes() {
    AxisOrder axes = LinesAreTerms() ? nest_.results : nest_.reduced;
    const AxisOrder& inner = LinesAreTerms() ? nest_.reduced : nest_.results;
    axes.insert(axes.end(), inner.begin(), inner.end());
    for (const int axis : std::views::reverse(axes)) {
      const int64_t unit = std::max<int64_t>(stated_.units[axis], LanesOn(axis));
      Take(axis, kWarpThreads,
           stated_.planes[axis] > 0 ? CeilDivide(stated_.planes[axis], unit) : kTooMany);
    }
    for (const int axis : std::views::reverse(axes)) {
      if (stated_.planes[axis] == 0) continue;
      const int64_t planes = PowerOfTwoFrom(CeilDivide(extents_[axis], stated_.planes[axis]));
      Take(axis, kThreads, threads_[axis] * planes);
    }
  }

  // Repeats keep several loads under way in each thread. A small window is unrolled whole.
  void ChooseRepeats() {
    const int64_t window = LeftOn(nest_.reduced);
    int64_t wanted = nest_.lanes == 1 ? 8 : 4;
    if (window <= 16) wanted = std::max(wanted, window);
    const auto repeat = [&](int axis, int64_t room) {
      const int64_t more = EvenPiece(LeftOn(axis), std::min({room, wanted, RoomToRepeat()}));
      loop_.repeats[axis] *= static_cast<int>(more);
      wanted /= more;
    };
    for (const int axis : std::views::reverse(nest_.reduced)) repeat(axis, kTooMany);
    for (const int axis : std::views::reverse(nest_.results)) {
      if (kernel_.reduction() != nullptr && axis == loop_.line_axis) continue;
      const int64_t spare = LeftOn(nest_.results) / CeilDivide(BusyThreads(), nest_.threads);
      repeat(axis, std::min(stated_.anything ? kTooMany : spare, kMostTotals / TotalRegisters()));
    }
  }

  Choice Finish() && {
    Choice choice{.planes = OptionalEdges(kernel_.rank()), .units = OptionalEdges(kernel_.rank())};
    for (int axis = 0; axis < kernel_.rank(); ++axis)
      nest_.block.push_back(threads_[axis] * loop_.repeats[axis] * LanesOn(axis));
    choice.outer = nest_.block;
    if (loop_.chain.empty()) {
      for (int bit = 0; std::cmp_less(bit, loop_.thread_bits.size()); ++bit) {
        const int axis = loop_.thread_bits[bit];
        int64_t& plane = choice.planes[axis];
        if ((1 << bit) >= kWarpThreads) plane = (plane > 0 ? plane : nest_.block[axis]) / 2;
        choice.units[axis] = nest_.block[axis] / threads_[axis];
      }
    } else {
      // Whole rows that come to whole lines, and to one block if they can.
      int64_t length = 1;
      for (const int axis : loop_.chain | std::views::take(loop_.chain.size() - 1)) {
        length *= graph_.axes()[axis].extent;
        choice.outer[axis] = 0;
      }
      const int64_t granule = CeilDivide(nest_.lanes, std::gcd<int64_t>(nest_.lanes, length));
      choice.outer[loop_.chain.back()] =
          granule * std::max<int64_t>(
                        nest_.block[loop_.line_axis] / std::max<int64_t>(granule * length, 1), 1);
    }

    std::vector<int64_t> edges = choice.outer;
    std::ranges::replace(edges, 0, kTooMany);
    choice.splits =
        std::min(BusyThreads() / nest_.threads / BlocksOn(kernel_, edges, nest_.results),
                 BlocksOn(kernel_, edges, nest_.reduced) / 4);
    nest_.resident = nest_.threads < 2 * kWarpThreads ? 1 : 2 * kThreads / nest_.threads;
    choice.nest = std::move(nest_);
    return choice;
  }

  GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  Graph& graph_;
  const Stated& stated_;
  const Gpu& gpu_;
  const std::vector<NodeId> roots_;  // That the inner loop evaluates.
  const int64_t nodes_;
  GpuNest nest_;
  GpuInPlace& loop_ = nest_.in_place();
  std::vector<int64_t> extents_;  // Of a cube's box, with a chain's all on its line axis.
  std::vector<int64_t> threads_;  // By axis.
};

}  // namespace

Choice ChooseInPlace(GpuSchedule& schedule, GpuNest nest, const Partitioning& given,
                     const Stated& stated, const Gpu& gpu) {
  return InPlaceChooser(schedule, std::move(nest), stated, gpu).Run(given);
}

}  // namespace tilepool
