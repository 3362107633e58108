// Sorts routed rows by expert on the device, into tiles that each have one.

#ifndef CORE_PASSES_REWRITE_SORTING_H_
#define CORE_PASSES_REWRITE_SORTING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/passes/rewrite/substitute.h"

namespace tilepool::rewrite {

// What SortRows needs: room for so many axes, and no more rows or experts than these.
inline constexpr int kSortingAxes = 12;
inline constexpr double kMostSortedRows = 1 << 24;
inline constexpr int64_t kMostSortedExperts = 1 << 12;

// A **row** is a point of the axes that the expert reads, numbered row-major. A tile has rows of
// one expert, in their order, from its start. There are enough tiles for any routing, and so the
// last are usually empty.
struct Sorted {
  int tile_axis;
  int row_axis;
  int order;    // The tensor of rows, by tile and row. It has -1 where there is none.
  int experts;  // The tensor of each tile's expert, which is out of range if its rows' are.
};

// Adds the kernels of a counting sort ahead of the statement. They use no atomics, and their cost
// is in proportion to the rows.
Sorted SortRows(Draft& draft, const Index& expert, int64_t tile_rows);

// "`role` of t", for rows along t.
std::string SortedLabel(const Draft& draft, std::string_view role, AxisSet axes);

// How many rows `axes` have, and the coordinates of `row` on them.
Expression CountRows(Draft& draft, AxisSet axes);
std::vector<NodeId> CoordinatesOf(Draft& draft, AxisSet axes, Expression row);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_SORTING_H_
