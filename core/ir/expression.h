// Integer arithmetic on a graph's nodes, written with operators.

#ifndef CORE_IR_EXPRESSION_H_
#define CORE_IR_EXPRESSION_H_

#include <cstdint>

#include "core/ir/graph.h"

namespace tilepool {

// A node and its graph. The other operand is another such, or an integer. As in formulas, `/` and
// `%` round down, and a comparison is a condition.
class Expression {
 public:
  Expression(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  [[nodiscard]] NodeId id() const { return id_; }

  Expression operator+(auto other) const { return With(Op::kAdd, other); }
  Expression operator-(auto other) const { return With(Op::kSubtract, other); }
  Expression operator*(auto other) const { return With(Op::kMultiply, other); }
  Expression operator/(auto other) const { return With(Op::kFloorDivide, other); }
  Expression operator%(auto other) const { return With(Op::kModulo, other); }
  Expression operator&(Expression other) const { return With(Op::kAnd, other); }
  Expression operator&(int64_t mask) const { return With(Op::kAnd, mask); }
  Expression operator|(auto other) const { return With(Op::kOr, other); }
  Expression operator<<(auto count) const { return With(Op::kShiftLeft, count); }
  Expression operator>>(auto count) const { return With(Op::kShiftRight, count); }
  Expression operator-() const { return {*graph_, graph_->Make(Op::kNegate, {id_})}; }
  Expression operator<(auto other) const { return With(Op::kLess, other); }
  Expression operator>=(auto other) const { return Lift(other).With(Op::kLessEqual, *this); }

  [[nodiscard]] Expression Equals(auto other) const { return With(Op::kEqual, other); }
  [[nodiscard]] Expression AtLeast(auto low) const { return With(Op::kMaximum, low); }
  [[nodiscard]] Expression AtMost(auto high) const { return With(Op::kMinimum, high); }

  // Of a condition.
  [[nodiscard]] Expression Select(auto yes, auto no) const {
    return {*graph_, graph_->Make(Op::kSelect, {id_, Lift(yes).id_, Lift(no).id_})};
  }

 private:
  static Expression Lift(Expression other) { return other; }
  [[nodiscard]] Expression Lift(int64_t value) const { return {*graph_, graph_->Integer(value)}; }

  [[nodiscard]] Expression With(Op op, auto other) const {
    return {*graph_, graph_->Make(op, {id_, Lift(other).id_})};
  }

  Graph* graph_;
  NodeId id_;
};

}  // namespace tilepool

#endif  // CORE_IR_EXPRESSION_H_
