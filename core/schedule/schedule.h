// How a device goes about a kernel: the part that every target has.

#ifndef CORE_SCHEDULE_SCHEDULE_H_
#define CORE_SCHEDULE_SCHEDULE_H_

#include <memory>
#include <optional>
#include <vector>

#include "core/kernel/kernel.h"
#include "core/space/launcher.h"

namespace tilepool {

// Terms outside [begin, end) on `axis` are all left out. Both depend on result axes only.
struct WalkBounds {
  int axis;
  NodeId begin;
  NodeId end;
};

struct Schedule {
  explicit Schedule(std::shared_ptr<const Kernel> scheduled);

  std::shared_ptr<const Kernel> kernel;
  // The kernel's nodes under the same ids, then those that scheduling adds: bounds, and operands in
  // the form that a leaf takes.
  Graph graph;

  Launcher launcher;
  std::optional<WalkBounds> bounds;
  int run = 0;            // Of a long sum: after how many adds a total is banked. Otherwise 0.
  bool permutes = false;  // Whether LineCost may count on what permutes.h finds.
  double cost = 0;        // Of the whole kernel on one worker: roughly, nanoseconds.

  // Of one result's running totals of `reduction`.
  [[nodiscard]] int BitsOfTotal(const Reduction& reduction) const;

  // The kernel's roots, and the bounds.
  [[nodiscard]] std::vector<NodeId> Roots() const;
  // The scalars and dynamic sizes that follow the slots' addresses among the kernel's arguments.
  [[nodiscard]] std::vector<NodeId> Parameters() const;
};

}  // namespace tilepool

#endif  // CORE_SCHEDULE_SCHEDULE_H_
