#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client {
namespace {

using internal::Element;
using internal::Join;
using internal::Names;
using internal::Refuse;

// Keeps the arithmetic on a window's size from overflowing.
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

absl::Status Check(const std::vector<int64_t>& values, size_t rank, std::string_view what,
                   int64_t least) {
  const auto fits = [&](int64_t value) { return value >= least && value <= kLargest; };
  if ((values.size() == 1 || values.size() == rank) && std::ranges::all_of(values, fits)) {
    return absl::OkStatus();
  }
  return Refuse(what, " is one or ", rank, " integers from ", least, " to ", kLargest, ", not ",
                internal::ToString(values));
}

std::string Times(int64_t factor, std::string_view axis) {
  return factor == 1 ? std::string(axis) : absl::StrCat(factor, " * ", axis);
}

// Places p0, p1 and so on of the result, and where taps r0, r1 and so on read the input.
struct Window {
  Space places;
  Names indices;
  bool padded = false;
};

absl::StatusOr<Window> Slide(const Shape& x, const Shape& w, const ConvOptions& conv) {
  const size_t rank = w.size() - 2;
  absl::Status status = Check(conv.stride, rank, "stride", 1);
  status.Update(Check(conv.padding, rank, "padding", 0));
  status.Update(Check(conv.dilation, rank, "dilation", 1));
  status.Update(Check(Shape(w.begin() + 2, w.end()), rank, "the window", 1));
  if (!status.ok()) return status;

  Window window;
  for (size_t i = 0; i < rank; ++i) {
    const int64_t stride = conv.stride[i % conv.stride.size()];
    const int64_t padding = conv.padding[i % conv.padding.size()];
    const int64_t dilation = conv.dilation[i % conv.dilation.size()];
    if (conv.same && stride > 1) return Refuse("`same` needs a stride of 1");
    const int64_t span = (dilation * (w[2 + i] - 1)) + 1;
    const int64_t before = conv.same ? (span - 1) / 2 : padding;
    const int64_t after = conv.same ? span / 2 : padding;
    const int64_t slack = x[x.size() - rank + i] - span + before + after;
    if (slack < 0) return Refuse("the window is larger than the padded input");

    const std::string place = absl::StrCat("p", i);
    window.places.extents.emplace_back(place, (slack / stride) + 1);
    window.indices.push_back(absl::StrCat(Times(stride, place), " + ",
                                          Times(dilation, absl::StrCat("r", i)),
                                          before > 0 ? absl::StrCat(" - ", before) : ""));
    window.padded |= after > 0;
  }
  return window;
}

// The input channel that output channel `o` reads as its `c`th.
absl::StatusOr<std::string> InputChannel(int64_t channels, const Shape& w, int64_t groups) {
  if (groups < 1 || w[0] % groups != 0) {
    return Refuse("groups=", groups, " must divide the ", w[0], " output channels");
  }
  if (channels % groups != 0 || channels / groups != w[1]) {
    return Refuse("x has ", channels, " channels, not ", groups, " groups of ", w[1]);
  }
  if (groups == 1) return "c";
  const std::string group = w[0] == groups ? "o" : absl::StrCat("o // ", w[0] / groups);
  return w[1] == 1 ? group : absl::StrCat(group, " * ", w[1], " + c");
}

}  // namespace

absl::StatusOr<Value> Conv(const Pool& pool, const Value& x, const Value& w,
                           const ConvOptions& conv, const CallOptions& options) {
  const Shape& image = internal::ShapeOf(x);
  const Shape& weights = internal::ShapeOf(w);
  const std::string shapes = absl::StrCat("conv of x ", internal::ToString(image), " and w ",
                                          internal::ToString(weights), ": ");
  const bool batched = image.size() == weights.size();
  if (weights.size() < 3 || weights.size() > 5 ||
      (!batched && image.size() + 1 != weights.size())) {
    return Refuse(shapes,
                  "w must be [out, in / groups, 1 to 3 window dimensions], and x [batch, in, as "
                  "many dimensions], with or without the batch");
  }
  absl::StatusOr<Window> window = Slide(image, weights, conv);
  if (!window.ok()) return Refuse(shapes, window.status().message());
  const auto channel = InputChannel(image[batched ? 1 : 0], weights, conv.groups);
  if (!channel.ok()) return Refuse(shapes, channel.status().message());

  const size_t rank = weights.size() - 2;
  const Names taps = internal::Numbered("r", rank);
  std::string read = Element("x", Join({"n", *channel}, window->indices), image.size());
  if (window->padded) read = absl::StrCat("pad(", read, ")");
  std::string value = absl::StrCat("sum(", read, " * ", Element("w", Join({"o", "c"}, taps)),
                                   ", c, ", absl::StrJoin(taps, ", "), ")");
  Inputs inputs = {{"x", internal::AsInput(x)}, {"w", internal::AsInput(w)}};
  std::vector<Value> operands = {x, w};
  if (conv.bias) {
    if (const Shape& bias = internal::ShapeOf(*conv.bias); bias != Shape{weights[0]}) {
      return Refuse(shapes, "bias must be [", weights[0], "], not ", internal::ToString(bias));
    }
    inputs.emplace_back("bias", internal::AsInput(*conv.bias));
    operands.push_back(*conv.bias);
    value += " + bias[o]";
  }
  const std::string formula =
      absl::StrCat(Element("y", Join({"n", "o"}, internal::Numbered("p", rank)), image.size()),
                   internal::Annotation(operands), " = ", value);
  return internal::Evaluate(pool, formula, inputs, options, std::move(window->places));
}

}  // namespace tilepool::client
