#include "core/schedule/cost.h"

#include <algorithm>
#include <cmath>

namespace tilepool {
namespace {

constexpr double kContiguousCost = 2;
constexpr double kCostPerGatheredLane = 3;
constexpr double kTableCost = 1;
constexpr double kPolynomialCost = 16;
constexpr double kCostPerLibraryCall = 40;
constexpr int64_t kPageBytes = 4096;

// Whether a line's lanes are likely to lie in a page each, as they do down a matrix's column.
bool CrossesPages(const Flow& flow, Dtype dtype) {
  const int64_t page = kPageBytes * 8 / BitsOf(dtype);
  return flow.form == Flow::Form::kRamp &&
         (flow.step_is_dynamic || flow.step >= page || flow.step <= -page);
}

}  // namespace

LineCost::LineCost(const Schedule& schedule, int axis, int lanes)
    : schedule_(schedule), lanes_(lanes), flows_(FlowsAlong(schedule.graph, axis, lanes)) {
  if (schedule.permutes) codes_ = Codes(schedule.graph, flows_, lanes);
}

double LineCost::OfAccess(NodeId position, Dtype dtype) const {
  const Flow& flow = flows_[position];
  if (flow.IsUniform()) return 1;
  if (flow.IsContiguous() || (schedule_.permutes && IsStrided(flow, dtype)))
    return kContiguousCost * static_cast<double>(flow.step);
  return kCostPerGatheredLane * lanes_;
}

double LineCost::OfNode(NodeId id) const {
  const Node& node = schedule_.graph[id];
  if (codes_.HasTable(id) && codes_.Of(id) != id) return kTableCost;
  if (node.IsLoad()) return OfAccess(node.operands[0], node.dtype);
  const bool varied = flows_[id].form == Flow::Form::kVaried;
  const bool divides = node.op == Op::kFloorDivide || node.op == Op::kModulo;
  const bool is_function = node.op == Op::kFunction || node.op == Op::kPower;
  const bool in_library = (divides && node.kind == Kind::kFloat) ||
                          (is_function && schedule_.graph.real() == Dtype::kF64);
  if (in_library) return kCostPerLibraryCall * (varied ? lanes_ : 1);
  if (is_function || node.op == Op::kRandom || (divides && varied)) return kPolynomialCost;
  return varied ? 1 : 0;
}

double LineCost::Of(absl::Span<const NodeId> roots) const {
  double cost = 1;
  for (const NodeId id : schedule_.graph.Reach(roots)) cost += OfNode(id);
  return cost;
}

double LineCost::OfStore() const {
  // A scattered store costs more than a gathered load: each lane takes a cache line for writing.
  double cost = Of(schedule_.kernel->StoreRoots());
  for (const Store& store : schedule_.kernel->stores) {
    const double weight = CrossesPages(flows_[store.position], store.dtype) ? 3 : 1.5;
    cost += (store.update ? kCostPerLibraryCall * lanes_ : 0) +
            (weight * OfAccess(store.position, store.dtype));
  }
  return cost;
}

double LineCost::BusyLanes(double points) const {
  points = std::max(points, 1.0);
  return points / std::ceil(points / lanes_);
}

CheapestLine FindCheapestLine(const Schedule& schedule, absl::Span<const NodeId> roots,
                              AxisSet axes, int lanes) {
  CheapestLine best{.axis = -1, .cost = HUGE_VAL};
  for (const int axis : Members(axes)) {
    const LineCost line(schedule, axis, lanes);
    const double cost = (roots.empty() ? line.OfStore() : line.Of(roots)) /
                        line.BusyLanes(schedule.graph.TypicalVolume(Only(axis)));
    if (cost <= best.cost) best = {.axis = axis, .cost = cost};
  }
  return best;
}

AxisOrder OrderWith(AxisSet axes, int last) {
  AxisOrder order;
  for (const int axis : Members(axes)) order.push_back(axis);
  std::ranges::stable_partition(order, [&](int axis) { return axis != last; });
  return order;
}

}  // namespace tilepool
