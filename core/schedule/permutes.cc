#include "core/schedule/permutes.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tilepool {
namespace {

constexpr int kMostStep = 4;
constexpr int kMostCodeBits = 4;
constexpr int kLeastLanes = 8;       // Narrower registers have no permute.
constexpr int kMostOperations = 32;  // Tables do not share their source.

bool HasPermutes(const Graph& graph, int lanes) {
  return lanes >= kLeastLanes && graph.real() == Dtype::kF32;
}

bool IsCode(const Node& node) {
  if (node.IsLoad()) return BitsOf(node.dtype) <= kMostCodeBits;
  return node.kind == Kind::kInteger && node.reads && node.range.Within(Range::Of(Dtype::kI16)) &&
         CodeBits(node) <= kMostCodeBits;
}

}  // namespace

bool IsStrided(const Flow& position, Dtype dtype) {
  if (position.form != Flow::Form::kRamp || position.step_is_dynamic || position.step < 2 ||
      position.step > kMostStep) {
    return false;
  }
  return BitsOf(dtype) >= 8 || position.step * BitsOf(dtype) == 8;
}

std::optional<NearLoad> AsNearLoad(const Graph& graph, absl::Span<const Flow> flows, NodeId load,
                                   int lanes) {
  const Node& node = graph[load];
  if (!HasPermutes(graph, lanes) || node.kind != Kind::kFloat || !graph.IsTrue(node.operands[1]))
    return std::nullopt;
  NearLoad near{.offset = node.operands[0]};
  if (const Node& sum = graph[near.offset]; sum.op == Op::kAdd) {
    if (flows[sum.operands[0]].IsUniform())
      near = {.first = sum.operands[0], .offset = sum.operands[1]};
  }
  // The load was proven to be inside for the offset's whole range.
  const Node& offset = graph[near.offset];
  const bool is_near = flows[near.offset].form == Flow::Form::kVaried && offset.reads &&
                       offset.range.low == 0 && offset.range.high < 1 << kMostCodeBits;
  return is_near ? std::optional(near) : std::nullopt;
}

Codes::Codes(const Graph& graph, absl::Span<const Flow> flows, int lanes) {
  if (!HasPermutes(graph, lanes)) return;
  entries_.resize(flows.size());
  for (NodeId id = 0; std::cmp_less(id, flows.size()); ++id) {
    const Node& node = graph[id];
    if (flows[id].form != Flow::Form::kVaried) continue;
    Entry entry{.operations = 1, .is_arithmetic = !node.IsLoad() && node.op != Op::kFunction};
    // A check must see the codes that occur, and no others.
    bool follows = node.op != Op::kCheckedLoad;
    for (const NodeId operand : node.operands) {
      if (flows[operand].IsUniform()) continue;
      const Entry& below = entries_[operand];
      follows &= below.code && (!entry.code || entry.code == below.code);
      entry.code = below.code;
      entry.operations += below.operations;
      entry.is_arithmetic &= below.is_arithmetic;
    }
    if (!follows || !entry.code || entry.operations > kMostOperations)
      entry = {.code = IsCode(node) ? std::optional(id) : std::nullopt, .is_arithmetic = true};
    // A table that outgrows a line takes two permutes and a blend, which a few operations beat.
    entry.is_arithmetic &= graph[entry.code.value_or(id)].kind == Kind::kInteger;
    entry.has_table = entry.code && node.kind == Kind::kFloat &&
                      (1 << CodeBits(graph[*entry.code]) <= lanes || !entry.is_arithmetic);
    entries_[id] = entry;
  }
}

std::optional<NodeId> Codes::Of(NodeId id) const {
  return std::cmp_less(id, entries_.size()) ? entries_[id].code : std::nullopt;
}

bool Codes::HasTable(NodeId id) const { return Of(id) && entries_[id].has_table; }

void Codes::Exclude(const Graph& graph, NodeId id) {
  if (!Of(id)) return;
  std::vector<bool> follows(entries_.size());
  const auto is_after = [&](NodeId operand) { return follows[operand]; };
  for (NodeId later = id; std::cmp_less(later, entries_.size()); ++later) {
    follows[later] = later == id || (Of(later).value_or(later) != later &&
                                     std::ranges::any_of(graph[later].operands, is_after));
    if (follows[later]) entries_[later] = {};
  }
}

int CodeBits(const Node& code) {
  if (code.IsLoad()) return BitsOf(code.dtype);
  return std::bit_width(static_cast<uint64_t>(code.range.high - code.range.low));
}

}  // namespace tilepool
