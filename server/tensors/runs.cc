#include "server/tensors/runs.h"

#include <algorithm>
#include <utility>

#include "core/status.h"

namespace tilepool {
namespace {

int64_t TermOf(absl::Span<const Layout::Digit> digits, int64_t coordinate) {
  int64_t term = 0;
  // Each period is the edge before it, so one division serves both.
  for (const Layout::Digit& digit : digits.first(digits.size() - 1)) {
    term += coordinate / digit.edge * digit.stride;
    coordinate %= digit.edge;
  }
  return term + (coordinate * digits.back().stride);
}

}  // namespace

Box Box::Whole(const Layout& layout) {
  return {.origin = Sizes(layout.rank(), 0), .shape = layout.shape()};
}

int64_t Box::ElementCount() const {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

absl::Status SplitBox(const Box& box, int64_t most_elements,
                      absl::FunctionRef<absl::Status(const Box&)> visit) {
  const int64_t count = box.ElementCount();
  if (count == 0) return absl::OkStatus();
  if (count <= most_elements) return visit(box);
  // Cutting the outermost dimension keeps the runs long.
  size_t d = 0;
  while (box.shape[d] == 1) ++d;
  const int64_t step = std::max<int64_t>(most_elements / (count / box.shape[d]), 1);
  Box part = box;
  for (int64_t done = 0; done < box.shape[d]; done += step) {
    part.origin[d] = box.origin[d] + done;
    part.shape[d] = std::min(step, box.shape[d] - done);
    RETURN_IF_ERROR(SplitBox(part, most_elements, visit));
  }
  return absl::OkStatus();
}

RunCursor::RunCursor(const Layout& layout, const Box& box)
    : position_(layout.offset()), remaining_(box.ElementCount()) {
  for (int d = 0; d < layout.rank(); ++d) {
    Dimension dimension{.digits = layout.Digits(d),
                        .begin = box.origin[d],
                        .end = box.origin[d] + box.shape[d],
                        .coordinate = box.origin[d]};
    dimension.term = TermOf(dimension.digits, dimension.begin);
    position_ += dimension.term;
    if (box.shape[d] == 1) continue;
    if (layout.tiles().empty()) {
      // Positions are linear, so coordinates can count from the box's corner.
      dimension.begin = dimension.coordinate = dimension.term = 0;
      dimension.end = box.shape[d];
      if (!dimensions_.empty() &&
          dimensions_.back().digits[0].stride == dimension.digits[0].stride * box.shape[d]) {
        dimension.end *= dimensions_.back().end;
        dimensions_.pop_back();
      }
    }
    dimensions_.push_back(std::move(dimension));
  }
  if (dimensions_.empty()) {
    dimensions_.push_back(
        {.digits = {{.period = 0, .edge = 1, .stride = 1}}, .begin = 0, .end = 1, .coordinate = 0});
  }
}

Run RunCursor::Next(int64_t most) {
  Dimension& row = dimensions_.back();
  const Layout::Digit& digit = row.digits.back();
  Run run{.position = position_,
          .stride = digit.stride,
          .count = std::min(most, row.end - row.coordinate)};
  if (digit.period != 0) {
    run.count = std::min(run.count, digit.period - (row.coordinate % digit.period));
  }
  remaining_ -= run.count;

  int64_t step = run.count;
  for (size_t d = dimensions_.size(); d-- > 0; step = 1) {
    Dimension& dimension = dimensions_[d];
    const bool wraps = dimension.coordinate + step == dimension.end;
    MoveTo(dimension, wraps ? dimension.begin : dimension.coordinate + step);
    if (!wraps) break;
  }
  return run;
}

void RunCursor::MoveTo(Dimension& dimension, int64_t coordinate) {
  const int64_t term = TermOf(dimension.digits, coordinate);
  position_ += term - dimension.term;
  dimension.term = term;
  dimension.coordinate = coordinate;
}

}  // namespace tilepool
