#include "core/passes/rewrite/windows.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/ir/analysis/factors.h"

namespace tilepool::rewrite {
namespace {

constexpr int kMostWindows = 4;

bool MayStray(const Graph& graph, const Index& index) {
  return !graph[index.node].range.Within({.low = 0, .high = index.size - 1});
}

bool Uses(const Draft& draft, NodeId id, const Index& index) {
  return std::ranges::count(IndicesOf(draft, draft.graph()[id]), index) > 0;
}

}  // namespace

std::optional<Windows> Windows::Find(Draft& draft, NodeId term, int axis, AxisSet later) {
  Graph& graph = draft.graph();
  Windows found(draft, axis);
  const std::vector<NodeId> nodes = ReachOutsideReductions(graph, term);
  for (const NodeId id : nodes) {
    if (!Has(graph[id].axes, axis)) continue;
    const std::vector<Index> indices = IndicesOf(draft, graph[id]);
    for (int d = 0; std::cmp_less(d, indices.size()); ++d) {
      const AxisSet axes = graph[indices[d].node].axes;
      if ((axes & later) != 0 && !Has(axes, axis) && !std::has_single_bit(axes))
        found.Add(id, d, indices[d]);
    }
  }
  if (found.size() > kMostWindows || !draft.HasRoomFor(found.size())) return std::nullopt;
  for (Window& window : found.windows_) {
    if (window.places.extent <= 0) return std::nullopt;
    for (const NodeId id : nodes) {
      if (graph[id].op == Op::kRead && Uses(draft, id, window.index)) window.checked_by = id;
    }
  }
  if (found.FeedsOtherIndices(term) ||
      (found.size() > 1 && found.IsPadded() && !found.Vanishes(term))) {
    return std::nullopt;
  }
  for (const Window& window : found.windows_)
    term = ReplaceIndex(draft, term, window.index, graph.Integer(0));
  found.other_axes_ = graph[term].axes;
  return found;
}

void Windows::Add(NodeId read, int dimension, const Index& index) {
  if (Includes(index)) return;
  if (empty()) image_ = read;
  // Only the places that it can visit, unless those would change from one launch to the next.
  const Graph& graph = draft_->graph();
  const bool crops = !graph[index.node].dynamic && index.variation == Variation::kStatic;
  const Range range = crops ? graph[index.node].range : Range();
  const int64_t first = std::clamp<int64_t>(range.low, 0, index.size);
  const int64_t end = std::clamp<int64_t>(range.high, -1, index.size - 1) + 1;
  const std::string& name = draft_->tensor(graph[read].index).name;
  windows_.push_back(
      {.index = index,
       .places = {.label = Axis(absl::StrFormat("dimension %d of %s", dimension, name)),
                  .extent = end - first,
                  .variation = index.variation},
       .first = first,
       .strays = MayStray(graph, index)});
}

bool Windows::Includes(const Index& index) const {
  return std::ranges::count(windows_, index, &Window::index) > 0;
}

bool Windows::IsPadded() const {
  return std::ranges::any_of(
      windows_, [](const Window& window) { return window.strays && !window.checked_by; });
}

// Whether only the image has windows, and it is a factor that is padded with 0. Then `term` is the
// same whichever of them is out of range.
bool Windows::Vanishes(NodeId term) const {
  Graph& graph = draft_->graph();
  const auto has_window = [&](NodeId id) {
    return std::ranges::any_of(
        windows_, [&](const Window& window) { return Uses(*draft_, id, window.index); });
  };
  return std::ranges::all_of(FactorsOf(graph, term), [&](const Factor& factor) {
    if (std::ranges::none_of(ReachOutsideReductions(graph, factor.node), has_window)) return true;
    const Node& value = graph[factor.node];
    if (factor.divides || (value.op == Op::kToFloat ? value.operands[0] : factor.node) != image_)
      return false;
    const Node& fill = graph[graph[image_].operands.back()];
    return graph[image_].op == Op::kPad && fill.op == Op::kConstant && fill.bits == 0;
  });
}

// Whether what is read through a window indexes a read that may fault. The places that no point
// visits may hold anything.
bool Windows::FeedsOtherIndices(NodeId term) const {
  const Graph& graph = draft_->graph();
  const auto is_fed = [&](const Index& index) {
    return graph[index.node].reads && (graph[index.node].axes & axes()) != 0 &&
           MayStray(graph, index) && !Includes(index);
  };
  return std::ranges::any_of(ReachOutsideReductions(graph, term), [&](NodeId id) {
    return graph[id].op == Op::kRead && std::ranges::any_of(IndicesOf(*draft_, graph[id]), is_fed);
  });
}

AxisSet Windows::axes() const {
  AxisSet axes = 0;
  for (const Window& window : windows_) axes |= draft_->graph()[window.index.node].axes;
  return axes;
}

double Windows::Volume() const {
  double volume = 1;
  for (const Window& window : windows_) volume *= static_cast<double>(window.places.typical());
  return volume;
}

double Windows::ActualVolume() const {
  double volume = 1;
  for (const Window& window : windows_) volume *= static_cast<double>(window.places.extent);
  return volume;
}

double Windows::ImageElements() const {
  if (empty()) return 0;
  return static_cast<double>(
      draft_->tensor(draft_->graph()[image_].index).type.layout.ElementCount());
}

bool Windows::AreOuter() const {
  const std::vector<Index> indices = IndicesOf(*draft_, draft_->graph()[image_]);
  const auto own = std::ranges::find_if(
      indices, [&](const Index& index) { return Has(draft_->graph()[index.node].axes, axis_); });
  return std::none_of(own, indices.end(), [&](const Index& index) { return Includes(index); });
}

// So that lines run through the temporary as they do through the image.
std::vector<int> Windows::InImageOrder(AxisSet axes, const Node& image) const {
  std::vector<int> order = draft_->InOrder(axes);
  const std::vector<Index> indices = IndicesOf(*draft_, image);
  std::ranges::stable_sort(order, {}, [&](int axis) {
    const auto reads = [&](const Index& index) {
      return Has(draft_->graph()[index.node].axes, axis);
    };
    return std::ranges::find_if(indices.rbegin(), indices.rend(), reads).base() - indices.begin();
  });
  return order;
}

// The first pass never leaves the dimension, so this reads the image wherever the window goes.
void Windows::AddCheck(const Window& window) {
  Graph& graph = draft_->graph();
  Node read = graph[*window.checked_by];  // NOLINT(bugprone-unchecked-optional-access)
  for (NodeId& index : read.operands) index = index == window.index.node ? index : graph.Integer(0);
  const NodeId element = graph.Make(std::move(read));
  const AxisSet axes = graph[element].axes;
  const NodeId term = graph.Promote(element, Kind::kInteger);
  draft_->Store("check", {}, graph.Reduce(Monoid::kMax, term, graph.Condition(true), axes));
}

NodeId Windows::Store(NodeId sum) {
  Graph& graph = draft_->graph();
  const Node whole = graph[sum];
  const auto with_term = [&](NodeId term) {
    return graph.Reduce(Monoid::kSum, term, whole.operands[1], whole.over);
  };
  NodeId fill = graph.Make({.kind = whole.kind});
  // Even a padding of 0 counts, beside a weight that is not finite.
  if (IsPadded() && (whole.kind == Kind::kFloat || !Vanishes(whole.operands[0]))) {
    fill =
        with_term(ReplaceIndex(*draft_, whole.operands[0], windows_[0].index, graph.Integer(-1)));
  }

  NodeId term = whole.operands[0];
  NodeId image = image_;
  AxisSet places = 0;
  std::vector<NodeId> visited;
  for (const Window& window : windows_) {
    if (window.strays && window.checked_by) AddCheck(window);
    const auto& [label, extent, variation] = window.places;
    const int axis = draft_->AddAxis(label.name(), extent, variation);
    const NodeId place = (draft_->At(axis) + window.first).id();
    term = ReplaceIndex(*draft_, term, window.index, place);
    image = ReplaceIndex(*draft_, image, window.index, place);
    places |= Only(axis);
    visited.push_back((Expression(graph, window.index.node) - window.first).id());
  }
  const NodeId pass = with_term(term);
  const int tensor =
      draft_->Store("first pass", InImageOrder(graph[pass].axes | places, graph[image]), pass);
  Operands indices;
  for (const int axis : draft_->ahead().back().axes) {
    indices.push_back(Has(places, axis) ? visited[std::popcount(places & (Only(axis) - 1))]
                                        : graph.Coordinate(axis));
  }
  return draft_->Read(tensor, std::move(indices), fill);
}

}  // namespace tilepool::rewrite
