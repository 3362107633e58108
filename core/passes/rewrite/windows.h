// The indices through which one pass of a filter depends on the later ones.

#ifndef CORE_PASSES_REWRITE_WINDOWS_H_
#define CORE_PASSES_REWRITE_WINDOWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/passes/rewrite/substitute.h"

namespace tilepool::rewrite {

// A **window** is an index such as `p + r`, which visits the same places from many points. A sum
// that reads an image through windows can be computed once for each place instead.
class Windows {
 public:
  // Those that read any of `later`, in the reads of `term` that run along `axis`. There may be
  // none. Returns nothing if the sum cannot be stored by their places. `draft` must outlive the
  // result.
  static std::optional<Windows> Find(Draft& draft, NodeId term, int axis, AxisSet later);

  [[nodiscard]] bool empty() const { return windows_.empty(); }
  [[nodiscard]] int size() const { return static_cast<int>(windows_.size()); }

  // The axes that the windows read, and those that the term reads other than through them.
  [[nodiscard]] AxisSet axes() const;
  [[nodiscard]] AxisSet other_axes() const { return other_axes_; }

  // The number of places, as Draft counts points.
  [[nodiscard]] double Volume() const;
  [[nodiscard]] double ActualVolume() const;

  [[nodiscard]] double ImageElements() const;
  // Whether they all come before `axis` among the image's dimensions.
  [[nodiscard]] bool AreOuter() const;

  // Computes `sum`, which is of the term, at every place, and returns a read of that.
  NodeId Store(NodeId sum);

 private:
  struct Window {
    Index index;
    GraphAxis places;
    int64_t first;                     // The place that is stored first.
    bool strays;                       // Whether it may leave the dimension.
    std::optional<NodeId> checked_by;  // A read that then faults.
  };

  Windows(Draft& draft, int axis) : draft_(&draft), axis_(axis) {}

  void Add(NodeId read, int dimension, const Index& index);
  [[nodiscard]] bool Includes(const Index& index) const;
  [[nodiscard]] bool IsPadded() const;
  [[nodiscard]] bool Vanishes(NodeId term) const;
  [[nodiscard]] bool FeedsOtherIndices(NodeId term) const;
  [[nodiscard]] std::vector<int> InImageOrder(AxisSet axes, const Node& image) const;
  void AddCheck(const Window& window);

  Draft* draft_;
  int axis_;
  std::vector<Window> windows_;
  NodeId image_ = 0;  // The first read that has a window.
  AxisSet other_axes_ = 0;
};

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_WINDOWS_H_
