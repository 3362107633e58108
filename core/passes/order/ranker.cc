#include "core/passes/order/ranker.h"

#include <utility>

namespace tilepool {

Ranker::Ranker(rewrite::Draft& draft)
    : draft_(draft),
      order_(draft.graph()[draft.last().value]),
      is_narrow_(draft.graph()[order_.operands[3]].op != Op::kAxis),
      rows_(draft.last().axes) {
  if (static_cast<Ranks>(order_.index) == Ranks::kLeading) rows_.pop_back();
  if (!is_narrow_) rows_.pop_back();
}

std::vector<Expression> Ranker::WordsOf(const Entry& entry) const {
  return is_narrow_ ? std::vector{entry.AsWord()} : std::vector{entry.key, entry.tag};
}

Entry Ranker::EntryIn(const std::vector<Expression>& words) {
  return is_narrow_ ? Entry::InWord(graph(), words[0]) : Entry{.key = words[0], .tag = words[1]};
}

int Ranker::Store(std::string_view role, const AxisOrder& axes, Expression value,
                  std::optional<Dtype> dtype) {
  return draft_.Store(role, AfterRows(axes), value.id(), dtype);
}

int Ranker::Declare(std::string_view role, const AxisOrder& axes, Dtype dtype) {
  return draft_.Declare(role, AfterRows(axes), graph().Integer(0), dtype).tensor;
}

void Ranker::Write(int tensor, const AxisOrder& axes, const Operands& indices, Expression value,
                   Expression wanted) {
  draft_.ahead().push_back({.tensor = tensor,
                            .axes = AfterRows(axes),
                            .indices = IndicesAfterRows(indices),
                            .value = value.id(),
                            .wanted = wanted.id(),
                            .distinct = true});
}

Expression Ranker::Read(int tensor, const Operands& indices) {
  return {graph(), draft_.Read(tensor, IndicesAfterRows(indices), graph().Integer(0))};
}

void Ranker::Deliver(const std::vector<Expression>& words, const AxisOrder& axes, Expression rank,
                     Expression wanted) {
  const Expression ranks = draft_.ExtentOf(draft_.last().axes.back());
  // The range analysis cannot see that a rank which is wanted is in range.
  const NodeId index = rank.AtLeast(0).AtMost(ranks - 1).id();
  for (int word = 0; std::cmp_less(word, words.size()); ++word) {
    const Operands indices = is_narrow_ ? Operands{index} : Operands{graph().Integer(word), index};
    Write(draft_.last().tensor, axes, indices, words[word], wanted & (rank < ranks));
  }
}

AxisOrder Ranker::AfterRows(const AxisOrder& axes) const {
  AxisOrder all = rows_;
  all.insert(all.end(), axes.begin(), axes.end());
  return all;
}

Operands Ranker::IndicesAfterRows(const Operands& indices) {
  Operands all;
  for (const int axis : rows_) all.push_back(graph().Coordinate(axis));
  all.insert(all.end(), indices.begin(), indices.end());
  return all;
}

}  // namespace tilepool
