#include "core/passes/fusion/inliner.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "core/ir/analysis/accesses.h"
#include "core/ir/analysis/collisions.h"
#include "core/ir/analysis/dots.h"
#include "core/passes/rewrite/labels.h"
#include "core/passes/support/stored.h"
#include "core/passes/support/transplant.h"

namespace tilepool::fusion {
namespace {

// In simple operations: storing an element and reading it back, and starting a kernel.
constexpr double kStoreCost = 8;
constexpr double kLaunchCost = 2048;

// These bound the time that a kernel takes to compile, and the temporaries that wait for it.
constexpr int kMostSize = 256;
constexpr int kMostSizeWithViews = 1024;
constexpr int kMostProducers = 128;
constexpr size_t kMostTensors = 24;
constexpr int kMostSweeps = 6;
constexpr int kMostFusedAxes = 16;  // Rewrites need the rest.

int LineOf(const Consumer& consumer) { return consumer.statement.origin.lines.back(); }

// The axes along which a site is evaluated again and again, for the same element.
AxisSet RepeatsOf(const Site& site, const Context& context) {
  const Graph& graph = site.consumer->graph();
  return graph.Varying(context.loops) & ~graph[site.read].axes;
}

double EvaluationsAt(const Site& site) {
  const Graph& graph = site.consumer->graph();
  const AxisSet read = graph[site.read].axes;
  const AxisOrder& results = site.consumer->statement.assignment.axes;
  double most = 0;
  for (const Context& context : site.contexts) {
    AxisSet loops = context.loops;
    // Attention stages its queries once, and a compiler moves a value out of the innermost loop.
    if (context.use == Use::kDot && (read & site.consumer->keys) == 0) loops = read;
    if (context.use == Use::kResult && site.consumer->row == 0 && !results.empty())
      loops &= read | ~Only(results.back());
    most = std::max(most, PointsOn(graph, loops));
  }
  return most;
}

bool HasEmptyAxis(const Graph& graph) {
  return std::ranges::count(graph.axes(), 0, &GraphAxis::extent) > 0;
}

}  // namespace

std::string Inliner::Objection(bool may_repeat_dots) {
  const Consumer& last = *sites_.back().consumer;
  const bool is_too_large = may_repeat_dots && IsTooLargeToStore();
  if (!producer_.is_light && !is_too_large && &first_ != &last) {
    return absl::StrFormat("the kernels of lines %d and %d both read it", LineOf(first_),
                           LineOf(last));
  }
  for (const Site& site : sites_) {
    if (std::string objection = ObjectionAt(site); !objection.empty()) return objection;
  }
  if (is_too_large) return "";
  if (producer_.is_light &&
      (producer_.is_view ||
       std::ranges::none_of(sites_, [&](const Site& site) { return MayStray(site); }))) {
    return "";
  }
  return producer_.reduced != 0 ? ObjectionToReducing() : ObjectionToRecomputing();
}

std::string Inliner::ObjectionAt(const Site& site) const {
  const Consumer& consumer = *site.consumer;
  const Graph& graph = consumer.graph();
  const int line = LineOf(consumer);
  // One that names other axes than the statement's own is for the fused kernel.
  if (const Cuts* stated = consumer.statement.stated;
      stated != nullptr && Labels(stated).AreAllIn(graph)) {
    return absl::StrFormat("line %d has a stated partitioning", line);
  }
  if (HasEmptyAxis(from_) || HasEmptyAxis(graph)) return "an axis is empty";
  if (!ComputesAlikeIn(graph.real()))
    return absl::StrFormat("it computes in %v, and line %d in %v", from_.real(), line,
                           graph.real());
  if (MayStray(site) &&
      (graph[site.read].op == Op::kRead || producer_.has_checked_reads || producer_.reduced != 0)) {
    return absl::StrFormat("line %d reads it at indices that may be out of range", line);
  }
  const auto copies = static_cast<int>(
      std::ranges::equal_range(sites_, consumer.position, {}, [](const Site& other) {
        return other.consumer->position;
      }).size());
  const int size = consumer.size + (producer_.size * copies);
  if (size > (producer_.is_view ? kMostSizeWithViews : kMostSize) ||
      consumer.producers >= kMostProducers ||
      (consumer.tensors.size() > kMostTensors && !producer_.is_view) ||
      (producer_.reduced != 0 &&
       std::ssize(graph.axes()) + (std::ptrdiff_t{copies} * std::popcount(producer_.reduced)) >
           kMostFusedAxes)) {
    return absl::StrFormat("the kernel of line %d would be too large", line);
  }
  return "";
}

bool Inliner::ComputesAlikeIn(Dtype real) const {
  if (real == from_.real()) return true;
  const NodeId value = statement_.assignment.value;
  const bool widens = real == Dtype::kF64 && from_[value].IsRead();
  if (!widens && KindOf(tensor_.type.dtype) == Kind::kFloat) return false;
  return std::ranges::none_of(from_.Reach({value}), [&](NodeId id) {
    return from_[id].kind == Kind::kFloat && (!widens || id != value);
  });
}

bool Inliner::MayStray(const Site& site) const {
  const Graph& graph = site.consumer->graph();
  return !AreInside(graph, graph[site.read].operands, tensor_);
}

std::string Inliner::ObjectionToRecomputing() const {
  if (IsRowStatistic()) return "";
  double evaluations = 0;
  bool is_whole = true;
  for (const Site& site : sites_) {
    evaluations += EvaluationsAt(site);
    for (const Context& context : site.contexts)
      is_whole &= RepeatsOf(site, context) == 0 && context.use != Use::kScore;
  }
  // Its own reduction's kernel computes it for nothing, and then the operands need not wait.
  if (producer_.is_epilogue && is_whole && first_.row != 0 && !FitsAsPairScore())
    return absl::StrFormat("line %d has another reduction", LineOf(first_));

  const bool is_static = std::ranges::none_of(first_.graph().axes(), &GraphAxis::is_dynamic);
  const double saving = (kStoreCost * producer_.elements) + (is_static ? kLaunchCost : 0);
  if (producer_.cost * (evaluations - producer_.elements) <= saving) return "";
  return absl::StrFormat("line %d would compute each element %.0f times", LineOf(first_),
                         evaluations / producer_.elements);
}

// Whether it is a function of a reduction along the very rows that the consumer repeats it along.
bool Inliner::IsRowStatistic() const {
  if (producer_.statistic.empty() || sites_.size() != 1) return false;
  return std::ranges::all_of(sites_[0].contexts, [&](const Context& context) {
    const AxisSet repeats = RepeatsOf(sites_[0], context);
    return ExtentsOn(first_.graph(), repeats) == producer_.statistic &&
           (first_.row == 0 || first_.row == repeats);
  });
}

std::string Inliner::ObjectionToReducing() {
  const int line = LineOf(first_);
  if (sites_.size() > 1) return absl::StrFormat("line %d reads it at several places", line);
  const bool keeps_row = (producer_.reduced & SetOf(statement_.assignment.axes)) != 0;
  if (keeps_row ? FitsWithItsRow()
                : FitsAsEpilogue() || FitsAsDot() || FitsAsPairScore() || FitsAsStatistic())
    return "";
  if (EvaluationsAt(sites_[0]) > producer_.elements)
    return absl::StrFormat("line %d would repeat its reduction", line);
  if (first_.row != 0) return absl::StrFormat("line %d has another reduction", line);
  return absl::StrFormat("line %d does not read it element by element", line);
}

bool Inliner::FitsAsEpilogue() const {
  const Site& site = sites_[0];
  const Graph& graph = first_.graph();
  Assignment points{.axes = first_.statement.assignment.axes, .indices = graph[site.read].operands};
  points.indices.resize(tensor_.type.layout.rank());
  return first_.row == 0 && site.contexts.size() == 1 && site.contexts[0].use == Use::kResult &&
         !MayCollide(graph, points);
}

bool Inliner::FitsAsDot() const {
  const Site& site = sites_[0];
  return !first_.has_dot && producer_.sweeps == 1 && producer_.follows_sum &&
         site.contexts.size() == 1 && site.contexts[0].use == Use::kScore &&
         RepeatsOf(site, site.contexts[0]) == 0 && EvaluationsAt(site) <= producer_.elements;
}

// The consumer's one reduction goes through the scores once, in rows that a pairwise kernel can
// take.
bool Inliner::FitsAsPairScore() const {
  const Site& site = sites_[0];
  const Graph& graph = first_.graph();
  const auto is_term = [&](const Context& context) {
    return (context.use == Use::kTerm || context.use == Use::kSum) && RepeatsOf(site, context) == 0;
  };
  return producer_.reuse > 0 && producer_.sweeps <= 1 && sites_.size() == 1 && first_.sweeps == 1 &&
         first_.statement.stated == nullptr &&
         (first_.row & SetOf(first_.statement.assignment.axes)) == 0 &&
         std::ranges::all_of(site.contexts, is_term) && EvaluationsAt(site) <= producer_.elements &&
         graph.TypicalVolume(first_.row) >= kLeastPairedKeys &&
         graph.TypicalVolume(graph[site.read].axes & ~first_.row) >= kLeastPairedRows;
}

// Whether it has scores for very many pairs, which each consumer reduces along one side, as in
// attention's gradient. Each then computes them for itself.
bool Inliner::IsTooLargeToStore() const {
  if (!producer_.has_many_scores()) return false;
  const AxisOrder& axes = statement_.assignment.axes;
  return std::ranges::all_of(sites_, [&](const Site& site) {
    const Graph& graph = site.consumer->graph();
    const Node& read = graph[site.read];
    for (size_t d = 0; d < axes.size(); ++d) {
      const Node& index = graph[read.operands[d]];
      const bool is_bare =
          index.op == Op::kAxis && graph.axes()[index.index].IsLike(from_.axes()[axes[d]]);
      if (Has(producer_.reduced, axes[d]) &&
          (!is_bare || std::ranges::count_if(read.operands, [&](NodeId id) {
                         return Has(graph[id].axes, index.index);
                       }) > 1))
        return false;
    }
    return site.consumer->statement.stated == nullptr &&
           std::ranges::all_of(site.contexts, [&](const Context& context) {
             return (context.row & read.axes) != 0 &&
                    graph.TypicalVolume(read.axes & ~context.row) >= kLeastPairedRows;
           });
  });
}

// The reductions become sweeps along the rows that the consumer repeats their result along.
bool Inliner::FitsAsStatistic() {
  const Site& site = sites_[0];
  const Graph& graph = first_.graph();
  AxisSet row = 0;
  for (const Context& context : site.contexts) row |= RepeatsOf(site, context);
  const auto is_in_row = [&](const Context& context) {
    if (context.use == Use::kResult) return RepeatsOf(site, context) == (context.loops & row);
    return (context.use == Use::kTerm || context.use == Use::kSum) && context.row == row &&
           RepeatsOf(site, context) == row;
  };
  if (producer_.statistic.empty() || std::popcount(row) != std::popcount(producer_.reduced) ||
      (first_.row != 0 && first_.row != row) || first_.sweeps + producer_.sweeps > kMostSweeps ||
      PointsOn(graph, graph[site.read].axes) > producer_.elements ||
      !std::ranges::all_of(site.contexts, is_in_row)) {
    return false;
  }
  for (const int axis : Members(producer_.reduced)) {
    const GraphAxis& own = from_.axes()[axis];
    // Of axes that are alike, one with the same name most likely runs through memory alike.
    const int twin = std::ranges::max(Members(row), {}, [&](int other) {
      return std::pair(graph.axes()[other].IsLike(own), graph.axes()[other].label == own.label);
    });
    if (!graph.axes()[twin].IsLike(own)) return false;
    twins_.emplace_back(axis, twin);
    row &= ~Only(twin);
  }
  return true;
}

// For a producer such as a softmax or a norm, whose reductions run along its own axes.
bool Inliner::FitsWithItsRow() {
  const Site& site = sites_[0];
  const Graph& graph = first_.graph();
  const AxisOrder& axes = statement_.assignment.axes;
  AxisSet row = 0;
  AxisSet others = 0;
  for (size_t d = 0; d < axes.size(); ++d) {
    const Node& index = graph[graph[site.read].operands[d]];
    if (!Has(producer_.reduced, axes[d])) {
      others |= index.axes;
    } else if (index.op == Op::kAxis && graph.axes()[index.index].IsLike(from_.axes()[axes[d]])) {
      row |= Only(index.index);
    }
  }
  const auto is_in_row = [&](const Context& context) {
    const bool is_once = RepeatsOf(site, context) == 0;
    if (context.use == Use::kResult) return is_once;
    if (context.row != row || producer_.scans) return false;
    if (is_once) return context.use == Use::kTerm || context.use == Use::kSum;
    return context.use == Use::kSum && first_.keys == 0 && producer_.follows_sum &&
           from_[statement_.assignment.value].op == Op::kSoftmax;
  };
  // A dot product inside a softmax has axes of its own, which stay so.
  const bool is_softmax = from_[statement_.assignment.value].op == Op::kSoftmax;
  const AxisSet own_row = is_softmax ? from_[statement_.assignment.value].over : producer_.reduced;
  return (producer_.has_one_row || is_softmax) && own_row == (producer_.reduced & SetOf(axes)) &&
         std::popcount(row) == std::popcount(own_row) && (row & others) == 0 &&
         (first_.row == 0 || (first_.row == row && !producer_.scans)) &&
         first_.sweeps + producer_.sweeps <= kMostSweeps &&
         PointsOn(graph, graph[site.read].axes) <= producer_.elements &&
         std::ranges::all_of(site.contexts, is_in_row);
}

NodeId Inliner::ValueAt(const Site& site) const {
  Consumer& consumer = *site.consumer;
  Graph& graph = consumer.graph();
  const Node read = graph[site.read];
  const AxisOrder& axes = statement_.assignment.axes;
  const bool may_stray = MayStray(site);

  Transplant transplant(from_, graph);
  if (may_stray) transplant.PadReads();
  for (size_t d = 0; d < axes.size(); ++d) transplant.Bind(axes[d], read.operands[d]);
  AxisSet unpaired = producer_.reduced;
  std::vector<std::pair<int, int>> twins = twins_;
  for (size_t d = 0; d < axes.size(); ++d) {
    if (Has(producer_.reduced, axes[d])) twins.emplace_back(axes[d], graph[read.operands[d]].index);
  }
  for (const auto& [axis, twin] : twins) {
    transplant.Pair(axis, twin);
    unpaired &= ~Only(axis);
    consumer.row |= Only(twin);
  }
  consumer.row |= transplant.PairWithNew(unpaired);

  NodeId value = AsStored(graph, transplant.Copy(statement_.assignment.value), read.dtype);
  const auto is_operand = [&](const Context& context) {
    return (context.use == Use::kSum || context.use == Use::kDot) && RepeatsOf(site, context) != 0;
  };
  const bool is_only_moved = producer_.is_view && graph[value].op == Op::kSelect;
  if (read.dtype == graph.real() && !is_only_moved &&
      std::ranges::any_of(site.contexts, is_operand))
    value = Sealed(graph, value);
  if (!may_stray) return value;
  const NodeId inside =
      Inside(graph, read.index, tensor_, absl::MakeSpan(read.operands).first(axes.size()));
  return graph.Make(Op::kSelect, {inside, value, read.operands.back()});
}

void Inliner::Inline(Consumer::Listener listener) {
  const Consumer* previous = nullptr;
  for (const Site& site : sites_) {
    Consumer& consumer = *site.consumer;
    consumer.Replace(site.read, ValueAt(site), site.contexts, listener);
    consumer.size += producer_.size - 1;
    consumer.sweeps += producer_.sweeps;
    if (std::exchange(previous, &consumer) == &consumer) continue;
    ++consumer.producers;
    consumer.statement.origin.Absorb(statement_.origin);
  }
}

}  // namespace tilepool::fusion
