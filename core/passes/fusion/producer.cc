#include "core/passes/fusion/producer.h"

#include <algorithm>
#include <ranges>

#include "core/ir/analysis/contraction.h"
#include "core/ir/analysis/dots.h"

namespace tilepool::fusion {
namespace {

constexpr int64_t kFewPoints = 4;
constexpr double kFunctionCost = 16;
constexpr int kFunctionSize = 8;
constexpr double kMostStoredScores = 1 << 24;

// A light producer has at most this cost, and reads at most this share of its own bytes.
constexpr double kMostLightCost = 12;
constexpr double kMostLightShare = 0.75;
constexpr double kMostViewedReads = 4;

bool IsDear(const Node& node) {
  const bool divides = node.op == Op::kFloorDivide || node.op == Op::kModulo;
  return node.op == Op::kFunction || node.op == Op::kPower || node.op == Op::kRandom ||
         (divides && node.kind == Kind::kFloat);
}

// What one element takes if the light temporaries that it reads are put in place.
struct Burden {
  double cost = 0;
  double bytes = 0;  // In all, for all the elements.
  double reads = 0;
};

class Describer {
 public:
  Describer(ProgramIr& program, const std::vector<Usage>& usage)
      : program_(program),
        usage_(usage),
        producers_(program.tensors.size()),
        burdens_(program.tensors.size()) {}

  std::vector<std::optional<Producer>> Run() && {
    for (Statement& statement : program_.statements) {
      const int tensor = statement.assignment.tensor;
      if (usage_[tensor].IsTemporary() && statement.stated == nullptr &&
          !statement.graph[statement.assignment.value].IsOrder())
        producers_[tensor] = Describe(statement);
    }
    return std::move(producers_);
  }

 private:
  Producer Describe(Statement& statement) {
    Graph& graph = statement.graph;
    const Assignment& creation = statement.assignment;
    const std::vector<NodeId> nodes = graph.Reach({creation.value});
    Producer producer{.elements = PointsOn(graph, SetOf(creation.axes)),
                      .has_checked_reads = HasCheckedReads(graph, nodes, program_.tensors)};
    for (const NodeId id : nodes) {
      if (graph[id].over != 0) NoteReduction(graph, Node(graph[id]), producer);
      if (!graph[id].operands.empty()) producer.size += IsDear(graph[id]) ? kFunctionSize : 1;
    }
    const bool keeps_row = (producer.reduced & SetOf(creation.axes)) != 0;
    producer.is_epilogue = producer.reduced != 0 && !keeps_row;
    if (producer.is_epilogue && producer.has_one_row && !producer.is_contraction)
      producer.statistic = ExtentsOn(graph, producer.reduced);

    // Indices are left out: they are mostly arithmetic on addresses, outside the inner loop.
    Burden& burden = burdens_[creation.tensor];
    for (const NodeId id :
         graph.Reach({creation.value}, [&](NodeId id) { return graph[id].IsRead(); })) {
      const Node& node = graph[id];
      if (node.IsRead()) {
        NoteRead(graph, node, producer, burden);
      } else if (!node.operands.empty()) {
        producer.cost += IsDear(node) ? kFunctionCost : 1;
        burden.cost += IsDear(node) ? kFunctionCost : 1;
      }
    }
    const Dtype dtype = program_.tensors[creation.tensor].type.dtype;
    producer.is_view = burden.reads <= kMostViewedReads && IsView(graph, creation, dtype);
    const bool is_compact = burden.cost <= kMostLightCost &&
                            burden.bytes <= kMostLightShare * producer.elements * BitsOf(dtype) / 8;
    producer.is_light = producer.reduced == 0 && (producer.is_view || is_compact);
    return producer;
  }

  static void NoteReduction(Graph& graph, const Node& node, Producer& producer) {
    producer.has_one_row &= producer.reduced == 0 || producer.reduced == node.over;
    producer.reduced |= node.over;
    producer.sweeps += node.op == Op::kReduce ? 1 : 2;
    producer.scans |= node.op == Op::kScan;
    if (node.op != Op::kReduce) return;
    if (graph.Volume(node.axes) == producer.elements)
      producer.reuse = std::max(producer.reuse, ReuseIn(graph, node));
    producer.follows_sum |= node.monoid() == Monoid::kSum;
    producer.is_contraction |= OwnAxesOf(graph, node)[0] != 0;
  }

  void NoteRead(const Graph& graph, const Node& read, Producer& producer, Burden& burden) const {
    const std::optional<Producer>& source = producers_[read.index];
    const auto stored =
        static_cast<double>(program_.tensors[read.index].type.layout.ElementCount());
    const double points = PointsOn(graph, read.axes);
    Burden own = {
        .cost = 1,
        .bytes = (read.dynamic ? points : std::min(points, stored)) * BitsOf(read.dtype) / 8,
        .reads = 1};
    if (source && source->is_light) {
      own = burdens_[read.index];
      own.bytes *= std::min(points / source->elements, 1.0);
    }
    producer.cost += 1;
    burden = {.cost = burden.cost + own.cost,
              .bytes = burden.bytes + own.bytes,
              .reads = burden.reads + own.reads};

    if (!source || source->elements != producer.elements) return;
    producer.follows_sum |= source->follows_sum;
    producer.reuse = std::max(producer.reuse, source->reuse);
    if (producer.reduced != 0) return;
    producer.is_epilogue |= source->is_epilogue && usage_[read.index].readers == 1;
    if (producer.statistic.empty()) producer.statistic = source->statistic;
  }

  // A gather along the last axis is none: it costs more each time than reading its copy.
  static bool IsView(const Graph& graph, const Assignment& creation, Dtype dtype) {
    const AxisSet last = creation.axes.empty() ? 0 : Only(creation.axes.back());
    const auto gathers = [&](NodeId id) { return graph[id].reads && (graph[id].axes & last) != 0; };
    const auto is_leaf = [&](NodeId id) { return graph[id].op != Op::kSelect; };
    return std::ranges::all_of(graph.Reach({creation.value}, is_leaf), [&](NodeId id) {
      const Node& node = graph[id];
      if (node.IsRead()) return node.dtype == dtype && std::ranges::none_of(node.operands, gathers);
      if (node.op == Op::kSelect) return !graph[node.operands[0]].reads;
      return node.op == Op::kConstant ||
             (id != creation.value && node.kind == Kind::kBool && !node.reads);
    });
  }

  ProgramIr& program_;
  const std::vector<Usage>& usage_;
  std::vector<std::optional<Producer>> producers_;
  std::vector<Burden> burdens_;  // By tensor.
};

}  // namespace

bool Producer::has_many_scores() const {
  return reuse >= kLeastReuseToRecompute && elements > kMostStoredScores && !scans;
}

double PointsOn(const Graph& graph, AxisSet axes) {
  double points = 1;
  for (const int axis : Members(axes)) {
    const GraphAxis& about = graph.axes()[axis];
    points *= static_cast<double>(std::max(about.extent, about.is_dynamic() ? kFewPoints : 1));
  }
  return points;
}

Sizes ExtentsOn(const Graph& graph, AxisSet axes) {
  Sizes extents;
  for (const int axis : Members(graph.Varying(axes))) extents.push_back(graph.axes()[axis].extent);
  std::ranges::sort(extents);
  return extents;
}

std::vector<std::optional<Producer>> DescribeProducers(ProgramIr& program,
                                                       const std::vector<Usage>& usage) {
  return Describer(program, usage).Run();
}

}  // namespace tilepool::fusion
