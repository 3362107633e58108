// Takes a part of a statement out, into a statement of its own.

#ifndef CORE_PASSES_SUPPORT_HOIST_H_
#define CORE_PASSES_SUPPORT_HOIST_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

class Hoister {
 public:
  // Given a node whose operands have been replaced, it returns what replaces that.
  using Replace = absl::FunctionRef<absl::StatusOr<NodeId>(Hoister&, const Node&)>;

  // Calls `replace` for each node of the program that `is_wanted`, operands first.
  static absl::Status ForEach(ProgramIr& program, const PassContext& context,
                              absl::FunctionRef<bool(const Node&)> is_wanted, Replace replace);

  // The statement that has the node.
  Statement& owner() { return owner_; }

  // Starts a statement that has the owner's axes and a copy of `roots`, which become its nodes.
  [[nodiscard]] Statement Start(absl::Span<NodeId> roots) const;
  // `axes`: first those of the owner's left side, in its order.
  [[nodiscard]] AxisOrder InOrder(AxisSet axes) const;
  // Puts that statement before the owner, to create "(`role` of y)". Returns the tensor.
  absl::StatusOr<int> Finish(Statement hoisted, std::string_view role, AxisOrder axes, NodeId value,
                             Dtype dtype);

 private:
  Hoister(ProgramIr& program, Statement& owner) : program_(program), owner_(owner) {}

  ProgramIr& program_;
  Statement& owner_;
};

}  // namespace tilepool

#endif  // CORE_PASSES_SUPPORT_HOIST_H_
