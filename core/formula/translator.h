// Gives phrases their types, and turns them into nodes.

#ifndef CORE_FORMULA_TRANSLATOR_H_
#define CORE_FORMULA_TRANSLATOR_H_

#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formula/scope.h"
#include "core/ir/graph.h"

namespace tilepool {

// A phrase's node, and what the language's rules need to know of how it was written.
struct Meaning {
  NodeId node = 0;
  AxisSet free = 0;             // As written: the node may have lost some by simplification.
  uint32_t floats = 0;          // The stored float types that flowed in, a bit for each Dtype.
  std::optional<Dtype> exact;   // Set by a plain read or a cast, which keep their type.
  std::optional<NodeId> kept;   // The `where` of the softmaxes among its factors.
  std::optional<NodeId> large;  // Of a number of 2^63 or more, which `node` wraps: it as a float.
  bool is_wide = false;  // Whether it is an integer that an i32, u32 or i64 tensor flows into.
};

// Whether f32 lacks the digits for the integer type `dtype`.
inline bool IsWideInteger(Dtype dtype) {
  return KindOf(dtype) == Kind::kInteger && BitsOf(dtype) >= 32;
}

// Whether `function` takes axes: it is a reduction, a softmax, a scan or a sort.
bool TakesAxes(std::string_view function);

absl::Status CheckFunctionExists(const Scope& scope, const Phrase& call);

class Translator {
 public:
  // The graph has the statement's axes already.
  Translator(const Scope& scope, Graph& graph, AxisSet inline_axes)
      : scope_(scope), formula_(scope.formula()), graph_(graph), inline_axes_(inline_axes) {}

  // `phrases` come parts first, as from Formula::Reach.
  absl::Status Translate(absl::Span<const PhraseId> phrases);

  // These take a phrase that has been translated.
  [[nodiscard]] const Meaning& MeaningOf(PhraseId id) const {
    return meanings_.at(formula_[id].first);
  }
  absl::StatusOr<NodeId> Integer(PhraseId id);
  absl::StatusOr<NodeId> Index(PhraseId id);
  absl::StatusOr<NodeId> Condition(PhraseId id);
  // What to convert to a `kind`: the phrase's node, unless that is a float and it has wrapped.
  [[nodiscard]] NodeId ToConvert(PhraseId id, Kind kind) const;
  // The type of a result whose type is not stated.
  [[nodiscard]] Dtype ResultType(PhraseId id) const;

  // Whether any phrase has made a float of an integer that `is_wide`.
  [[nodiscard]] bool converts_wide_integers() const { return converts_wide_integers_; }

  // The axis that a phrase names, if it is a bare axis or one with an inline extent.
  [[nodiscard]] std::optional<int> AxisOf(const Phrase& phrase) const;

 private:
  absl::StatusOr<Meaning> Interpret(const Phrase& phrase);
  Meaning Name(const Phrase& phrase);
  absl::StatusOr<Meaning> Subscript(const Phrase& phrase);
  absl::StatusOr<Meaning> Operator(const Phrase& phrase);
  absl::StatusOr<Meaning> Logical(const Phrase& phrase, Op op);
  Meaning Power(const Phrase& phrase);
  NodeId Compare(Op op, PhraseId left, PhraseId right);

  // In calls.cc.
  absl::StatusOr<Meaning> Call(const Phrase& call);
  Meaning Cast(PhraseId id, Dtype dtype);
  absl::StatusOr<Meaning> Special(const Phrase& call);
  Meaning Classify(const Phrase& call);

  // In reductions.cc.
  struct Along;
  // The arguments that follow the first `terms`.
  absl::StatusOr<Along> ReadAxes(const Phrase& call, size_t terms);
  absl::StatusOr<Meaning> Scan(const Phrase& call);
  absl::StatusOr<Meaning> Sort(const Phrase& call);
  absl::StatusOr<Meaning> Reduction(const Phrase& call);
  NodeId Fold(std::string_view name, PhraseId term, NodeId kept, AxisSet over);
  NodeId Mean(PhraseId term, NodeId kept, AxisSet over);

  // The phrase as a `kind` that is at least as wide as its own.
  NodeId Promote(PhraseId id, Kind kind);
  // The phrases as operands of one kind, which is at least `least`.
  Operands Unify(absl::Span<const PhraseId> parts, Kind least);
  // The meaning of `node`, which is computed from the phrases.
  [[nodiscard]] Meaning Join(NodeId node, absl::Span<const PhraseId> parts) const;
  static Meaning Stored(NodeId node, Dtype dtype, AxisSet free);

  const Scope& scope_;
  const Formula& formula_;
  Graph& graph_;
  AxisSet inline_axes_;
  absl::flat_hash_map<PhraseId, Meaning> meanings_;  // By Phrase::first.
  bool converts_wide_integers_ = false;
};

}  // namespace tilepool

#endif  // CORE_FORMULA_TRANSLATOR_H_
