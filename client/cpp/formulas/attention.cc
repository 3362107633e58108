#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client {
namespace {

using internal::Names;
using internal::Refuse;
using internal::ShapeOf;

int64_t Rows(const Shape& shape) { return shape[shape.size() - 2]; }
int64_t Heads(const Shape& shape) { return shape.size() > 2 ? shape[shape.size() - 3] : 1; }

// The head of `other` that query head `h` uses. Broadcasts `leading` with the leading shape of
// `other`, as the queries see it.
absl::StatusOr<std::string> ShareHeads(const Shape& q, const Shape& other, Shape& leading) {
  std::string head = "h";
  Shape seen = internal::Leading(other, 2);
  if (Heads(q) != Heads(other) && std::min(Heads(q), Heads(other)) > 1) {
    if (Heads(q) % Heads(other) != 0) {
      return Refuse(Heads(other), " heads cannot be shared evenly among ", Heads(q));
    }
    absl::StrAppend(&head, " // ", Heads(q) / Heads(other));
    seen.back() = Heads(q);
  }
  const std::optional<Shape> both = internal::Broadcast(leading, seen);
  if (!both) return Refuse("the leading dimensions do not broadcast");
  leading = *both;
  return head;
}

absl::Status CheckMask(const Value& mask, const Shape& scores) {
  const Dtype dtype = internal::DtypeOf(mask);
  if (dtype != Dtype::kBool && !IsFloat(dtype)) {
    return Refuse("the mask must be bool or float, not ", Name(dtype));
  }
  if (internal::Broadcast(scores, ShapeOf(mask)) != scores) {
    return Refuse("the mask ", internal::ToString(ShapeOf(mask)), " does not broadcast to ",
                  internal::ToString(scores));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Write(const Value& q, const Value& k, const Value& v,
                                  const AttentionOptions& attention) {
  if (std::min({ShapeOf(q).size(), ShapeOf(k).size(), ShapeOf(v).size()}) < 2) {
    return Refuse("each must be [..., rows, features]");
  }
  if (ShapeOf(q).back() != ShapeOf(k).back()) {
    return Refuse("q and k must have the same number of features");
  }
  if (Rows(ShapeOf(k)) != Rows(ShapeOf(v))) {
    return Refuse("k and v must have the same number of rows");
  }
  Shape scores = internal::Leading(ShapeOf(q), 2);
  const absl::StatusOr<std::string> key_head = ShareHeads(ShapeOf(q), ShapeOf(k), scores);
  if (!key_head.ok()) return key_head.status();
  const absl::StatusOr<std::string> value_head = ShareHeads(ShapeOf(q), ShapeOf(v), scores);
  if (!value_head.ok()) return value_head.status();
  const Names batch = internal::Numbered("b", internal::Leading(scores, 1).size());
  scores.insert(scores.end(), {Rows(ShapeOf(q)), Rows(ShapeOf(k))});

  const auto read = [&](std::string_view name, const Shape& shape, const Names& last) {
    return internal::Element(name, internal::Join(batch, last), shape.size());
  };
  std::string score = absl::StrCat("sum(", read("q", ShapeOf(q), {"h", "i", "d"}), " * ",
                                   read("k", ShapeOf(k), {*key_head, "j", "d"}), ", d) * scale");
  Names conditions(attention.causal ? 1 : 0, "j <= i + size(j) - size(i)");
  if (attention.mask) {
    if (absl::Status status = CheckMask(*attention.mask, scores); !status.ok()) return status;
    const std::string mask = read("mask", ShapeOf(*attention.mask), {"h", "i", "j"});
    if (internal::DtypeOf(*attention.mask) == Dtype::kBool) {
      conditions.push_back(mask);
    } else {
      absl::StrAppend(&score, " + ", mask);
    }
  }
  return absl::StrCat(read("o", scores, {"h", "i", "e"}),
                      internal::Annotation({q, k, v}, /*floating=*/true), " = sum(softmax(", score,
                      ", j",
                      conditions.empty() ? "" : ", where=", absl::StrJoin(conditions, " and "),
                      ") * ", read("v", ShapeOf(v), {*value_head, "j", "e"}), ", j)");
}

}  // namespace

absl::StatusOr<Value> Attention(const Pool& pool, const Value& q, const Value& k, const Value& v,
                                const AttentionOptions& attention, const CallOptions& options) {
  const absl::StatusOr<std::string> formula = Write(q, k, v, attention);
  if (!formula.ok()) {
    return Refuse("attention of q ", internal::ToString(ShapeOf(q)), ", k ",
                  internal::ToString(ShapeOf(k)), " and v ", internal::ToString(ShapeOf(v)), ": ",
                  formula.status().message());
  }
  const double features = std::max(static_cast<double>(ShapeOf(q).back()), 1.0);
  Inputs inputs = {{"q", internal::AsInput(q)},
                   {"k", internal::AsInput(k)},
                   {"v", internal::AsInput(v)},
                   {"scale", attention.scale.value_or(1 / std::sqrt(features))}};
  if (attention.mask) inputs.emplace_back("mask", internal::AsInput(*attention.mask));
  return internal::Evaluate(pool, *formula, inputs, options);
}

}  // namespace tilepool::client
