// What is sorted: not values, but **entries** of two integers. The **key** is ordered as the value
// is. The **tag** is twice the coordinate, plus a float's sign bit, or -1 if there is no term. No
// two entries of a row are equal, so any way of sorting them is stable, and gives the same bits.
//
// An entry whose key and tag have 32 bits is one i64 **word**, with the key in its upper half. Any
// other is two words.

#ifndef CORE_PASSES_ORDER_ENTRIES_H_
#define CORE_PASSES_ORDER_ENTRIES_H_

#include "core/ir/expression.h"
#include "core/ir/graph.h"

namespace tilepool {

// How values become keys. Its functions may be given the nodes of any graph.
class KeyFormat {
 public:
  // For the kSort or kArgSort `order`. If `sorts_most` of its terms, short keys are worth making.
  KeyFormat(const Graph& graph, const Node& order, bool sorts_most);

  [[nodiscard]] Expression KeyOf(Graph& graph, NodeId value) const;
  [[nodiscard]] Expression TagOf(Graph& graph, NodeId value, int axis) const;
  // Where there is no term, that is the last value in the order.
  [[nodiscard]] NodeId ValueOf(Graph& graph, Expression key, Expression tag) const;

 private:
  [[nodiscard]] Expression BitsOf(Graph& graph, NodeId value) const;
  [[nodiscard]] Expression IsNegative(Graph& graph, NodeId value) const;

  bool descends_;
  std::optional<Dtype> float_type_;  // That holds every value.
  int64_t bias_ = 0;                 // That takes an integer into 32 signed bits.
};

struct Entry {
  static Entry InWord(Graph& graph, Expression word);
  // For a key and a tag of 32 bits.
  [[nodiscard]] Expression AsWord() const;

  Expression key;
  Expression tag;
};

}  // namespace tilepool

#endif  // CORE_PASSES_ORDER_ENTRIES_H_
