// Walks a box of a tensor in logical order, as runs of evenly spaced positions.

#ifndef SERVER_TENSORS_RUNS_H_
#define SERVER_TENSORS_RUNS_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/tensor/layout.h"

namespace tilepool {

struct Box {
  Sizes origin;
  Sizes shape;

  static Box Whole(const Layout& layout);

  [[nodiscard]] int64_t ElementCount() const;
};

// Visits boxes that cover `box` without overlap, each of 1 to `most_elements`.
absl::Status SplitBox(const Box& box, int64_t most_elements,
                      absl::FunctionRef<absl::Status(const Box&)> visit);

struct Run {
  int64_t position;
  int64_t stride;
  int64_t count;
};

class RunCursor {
 public:
  // `box` must lie inside the layout's shape.
  RunCursor(const Layout& layout, const Box& box);

  [[nodiscard]] int64_t remaining() const { return remaining_; }

  // The next 1 to `most` elements. Some must remain.
  Run Next(int64_t most);

 private:
  struct Dimension {
    absl::InlinedVector<Layout::Digit, 2> digits;
    int64_t begin;
    int64_t end;
    int64_t coordinate;
    int64_t term = 0;  // What the coordinate adds to the position.
  };

  void MoveTo(Dimension& dimension, int64_t coordinate);

  absl::InlinedVector<Dimension, 4> dimensions_;  // Never empty; adjacent ones are merged.
  int64_t position_;
  int64_t remaining_;
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_RUNS_H_
