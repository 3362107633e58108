#include "core/schedule/cuda/alignment.h"

#include <algorithm>
#include <bit>

namespace tilepool {
namespace {

constexpr int kAllBits = 64;

int ZeroBitsOf(int64_t value) { return std::countr_zero(static_cast<uint64_t>(value)); }

int ZeroBitsOf(const Node& node, const std::vector<int>& known) {
  if (node.kind != Kind::kInteger) return 0;
  const auto operand = [&](int i) { return known[node.operands[i]]; };
  switch (node.op) {
    case Op::kConstant:
    case Op::kSize:
      return ZeroBitsOf(node.bits);
    case Op::kNegate:
      return operand(0);
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kModulo:
    case Op::kMinimum:
    case Op::kMaximum:
      return std::min(operand(0), operand(1));
    case Op::kSelect:
      return std::min(operand(1), operand(2));
    case Op::kMultiply:
      return std::min(operand(0) + operand(1), kAllBits);
    default:
      return 0;
  }
}

}  // namespace

Alignment::Alignment(const GpuSchedule& schedule, const GpuNest& nest, int axis)
    : kernel_(*schedule.kernel), graph_(schedule.graph), nest_(nest) {
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    int bits = ZeroBitsOf(node, zero_bits_);
    if (node.op == Op::kAxis && node.index == axis) {
      bits = Has(nest.aligned, axis) ? ZeroBitsOf(nest.lanes) : 0;
    } else if (node.op == Op::kAxis && std::ranges::count(nest.chain(), node.index) > 0) {
      bits = kAllBits;  // The line axis stands for it, and it stays at 0.
    }
    zero_bits_.push_back(bits);
  }
}

int Alignment::MultipleOf(int slot, Dtype dtype, NodeId position) const {
  const int64_t first = kernel_.slots[slot] * 8 / BitsOf(dtype);
  const int multiple =
      1 << std::min({zero_bits_[position], ZeroBitsOf(first), ZeroBitsOf(nest_.lanes)});
  return multiple < nest_.lanes && graph_[position].dynamic ? 1 : multiple;
}

}  // namespace tilepool
