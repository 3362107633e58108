// A statement whose value is a kEntry, while it is being spelled out.

#ifndef CORE_PASSES_ORDER_RANKER_H_
#define CORE_PASSES_ORDER_RANKER_H_

#include <string_view>
#include <vector>

#include "core/passes/order/entries.h"
#include "core/passes/rewrite/draft.h"

namespace tilepool {

// Its temporaries have the axes of the rows, and then others. It keeps a reference to the draft.
class Ranker {
 public:
  explicit Ranker(rewrite::Draft& draft);

  rewrite::Draft& draft() { return draft_; }
  Graph& graph() { return draft_.graph(); }
  [[nodiscard]] int axis() const { return std::countr_zero(order_.over); }
  [[nodiscard]] NodeId kept() const { return order_.operands[1]; }
  Entry entry() {
    return {.key = {graph(), order_.operands[0]}, .tag = {graph(), order_.operands[2]}};
  }
  Expression word() { return {graph(), order_.operands[3]}; }
  Expression rank() { return {graph(), order_.operands[4]}; }

  // An entry's one word or two, and back.
  [[nodiscard]] std::vector<Expression> WordsOf(const Entry& entry) const;
  Entry EntryIn(const std::vector<Expression>& words);

  // These take the axes or the indices that follow the rows'.
  int Store(std::string_view role, const AxisOrder& axes, Expression value,
            std::optional<Dtype> dtype = std::nullopt);
  // A tensor with no values yet, and the write of some at the points of `axes`.
  int Declare(std::string_view role, const AxisOrder& axes, Dtype dtype);
  void Write(int tensor, const AxisOrder& axes, const Operands& indices, Expression value,
             Expression wanted);
  // Out of range, it gives 0.
  Expression Read(int tensor, const Operands& indices = {});

  // Writes `words` into the statement's own tensor, if they are `wanted` and it has that `rank`.
  void Deliver(const std::vector<Expression>& words, const AxisOrder& axes, Expression rank,
               Expression wanted);

 private:
  [[nodiscard]] AxisOrder AfterRows(const AxisOrder& axes) const;
  Operands IndicesAfterRows(const Operands& indices);

  rewrite::Draft& draft_;
  Node order_;
  bool is_narrow_;
  AxisOrder rows_;
};

}  // namespace tilepool

#endif  // CORE_PASSES_ORDER_RANKER_H_
