#include "tests/plans/request_text.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tilepool {
namespace {

using Halves = std::pair<std::string_view, std::string_view>;

Halves Cut(std::string_view text, char mark) {
  return absl::StrSplit(text, absl::MaxSplits(mark, 1));
}

int64_t NumberIn(std::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

std::vector<AxisSize> SizesIn(std::string_view text) {
  std::vector<AxisSize> sizes;
  for (const std::string_view part : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const auto [axis, size] = Cut(part, '=');
    sizes.push_back({.axis = Axis(std::string(axis)), .size = NumberIn(size)});
  }
  return sizes;
}

void AddInput(std::string_view word, Request& request) {
  const auto [name, value] = Cut(word, '=');
  const auto [type, extents] = Cut(value, ':');
  Input input{.name = std::string(name), .value = Scalar(NumberIn(value))};
  if (const std::optional<Dtype> dtype = DtypeNamed(type)) {
    Sizes shape;
    for (const std::string_view extent : absl::StrSplit(extents, ',', absl::SkipEmpty())) {
      shape.push_back(NumberIn(extent));
    }
    absl::StatusOr<Layout> layout = Layout::Dense(shape);
    if (!layout.ok()) return;
    input.value = TensorType{.dtype = *dtype, .layout = *std::move(layout)};
  } else if (double real = 0; absl::StrContains(value, '.') && absl::SimpleAtod(value, &real)) {
    input.value = Scalar(real);
  }
  request.inputs.push_back(std::move(input));
}

bool AddCut(std::string_view word, Request& request) {
  const auto [kind, value] = Cut(word, ':');
  Cuts cuts = request.cuts.value_or(Cuts());
  for (const Takers takers : {Takers::kCubes, Takers::kWalk, Takers::kPlanes, Takers::kUnits}) {
    if (kind != NameOf(takers)) continue;
    const auto [edges, across] = Cut(value, '/');
    cuts.levels.push_back({.takers = takers, .edges = SizesIn(edges), .across = SizesIn(across)});
  }
  if (!cuts.levels.empty() && kind == "shared") cuts.levels.back().shared_by = NumberIn(value);
  if (!cuts.levels.empty() && kind == "stages") cuts.levels.back().stages = NumberIn(value);
  if (kind == "leaf") cuts.leaf = static_cast<Leaf>(NumberIn(value) & 3);
  if (kind == "grid") cuts.grid = NumberIn(value);
  if (kind != "uncut" && cuts == request.cuts.value_or(Cuts())) return false;
  request.cuts = std::move(cuts);
  return true;
}

}  // namespace

Request RequestIn(std::string_view line) {
  Request request;
  for (std::string_view word : absl::StrSplit(line, ' ', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&word, "@")) {
      for (const AxisSize& extent : SizesIn(word)) request.space.extents.push_back(extent);
    } else if (absl::ConsumePrefix(&word, "~")) {
      auto dynamic = request.space.dynamic.value_or(std::vector<Axis>());
      dynamic.emplace_back(std::string(word));
      request.space.dynamic = std::move(dynamic);
    } else if (absl::ConsumePrefix(&word, ">")) {
      request.outputs.emplace_back(word);
    } else if (word == "tf32") {
      request.tf32 = true;
    } else if (!AddCut(word, request)) {
      AddInput(word, request);
    }
  }
  return request;
}

}  // namespace tilepool
