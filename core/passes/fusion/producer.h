// What fusion knows of the statement that makes a temporary.
#ifndef CORE_PASSES_FUSION_PRODUCER_H_
#define CORE_PASSES_FUSION_PRODUCER_H_

#include <optional>
#include <vector>

#include "core/ir/analysis/accesses.h"
#include "core/ir/program.h"

namespace tilepool::fusion {

// The points that `axes` have. A short dynamic axis counts as a few points, so that a choice does
// not change when it happens to have one.
double PointsOn(const Graph& graph, AxisSet axes);

// The extents of those of `axes` that vary, ascending.
Sizes ExtentsOn(const Graph& graph, AxisSet axes);

struct Producer {
  double elements = 0;
  double cost = 0;  // Of one element, in simple operations.
  int size = 0;     // What it adds to a kernel's code, in the same unit.
  bool has_checked_reads = false;

  // Its reductions.
  AxisSet reduced = 0;
  int sweeps = 0;           // How many times they go along their axes.
  bool has_one_row = true;  // They all run along the same axes.
  bool is_contraction = false;
  bool scans = false;

  // It only rearranges elements: a reshape, a slice, a lookup of rows, a short concatenation.
  bool is_view = false;
  // Computing it again costs less than reading it: it is a view, or is a few operations on much
  // fewer bytes than it has, as a mask or a dequantised weight is.
  bool is_light = false;

  // What it is computed from, element for element, through other temporaries.
  bool follows_sum = false;  // A sum, which could be attention's dot product.
  bool is_epilogue = false;  // A reduction that nothing else reads.
  double reuse = 0;          // A dot that a pairwise kernel could take in: see ReuseIn.
  Sizes statistic;           // The extents of a row that such a reduction runs along.

  // Whether its dots are better computed by each reader than stored.
  [[nodiscard]] bool has_many_scores() const;
};

// By tensor. Only those that could go unstored have one.
std::vector<std::optional<Producer>> DescribeProducers(ProgramIr& program,
                                                       const std::vector<Usage>& usage);

}  // namespace tilepool::fusion

#endif  // CORE_PASSES_FUSION_PRODUCER_H_
