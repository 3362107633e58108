#include "core/passes/order/radix.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"

namespace tilepool {
namespace {

constexpr int kDigitBits = 8;
constexpr int64_t kBins = int64_t{1} << kDigitBits;
constexpr int64_t kLongestChunk = 4096;

// The lowest bit of the first digit of the integers in `range`. That digit is counted from the
// least one's.
int TopShiftOf(Range range) {
  const int shift = kDigitBits * (DigitsOf(range) - 1);
  return (range.high >> shift) - (range.low >> shift) < kBins ? shift : shift + kDigitBits;
}

// What sorting and selecting have in common: the stored entries, in chunks.
class Chunks {
 public:
  explicit Chunks(Ranker& ranker)
      : ranker_(ranker), draft_(ranker.draft()), graph_(ranker.graph()) {
    const GraphAxis row = graph_.axes()[ranker.axis()];
    edge_ = row.is_dynamic()
                ? kLongestChunk
                : RoundUp(CeilDivide(row.extent, CeilDivide(row.extent, kLongestChunk)), 32);
    chunk = draft_.AddOuterAxis(ranker.axis(), edge_);
    within = draft_.AddAxis(absl::StrCat(row.label.name(), " % ", edge_), edge_);
    bin = draft_.AddAxis("bin of a digit", kBins);
    Entry entry = ranker.entry();
    entry.tag = Expression(graph_, ranker.kept()).Select(entry.tag, -1);
    for (const Expression word : ranker.WordsOf(entry))
      tensors.push_back(ranker.Store("entries", {ranker.axis()}, word, TypeOf(word)));
  }

  [[nodiscard]] Dtype TypeOf(Expression word) const {
    return graph_[word.id()].range.Within(Range::Of(Dtype::kI32)) ? Dtype::kI32 : Dtype::kI64;
  }

  // At the point of `chunk` and `within`.
  Expression Exists() { return Position() < draft_.ExtentOf(ranker_.axis()); }
  std::vector<Expression> Words() {
    std::vector<Expression> words;
    words.reserve(tensors.size());
    for (const int tensor : tensors) words.push_back(ranker_.Read(tensor, {Position().id()}));
    return words;
  }

  Expression Tally(Expression digit, Expression kept) {
    return {graph_, graph_.Make({.op = Op::kTally,
                                 .over = Only(within),
                                 .operands = {digit.id(), kept.id(), graph_.Coordinate(bin)}})};
  }

  // A number that kernels take as an argument.
  Expression Argument(int64_t value) {
    return {graph_, graph_.Make({.op = Op::kSize, .index = --arguments_, .bits = value})};
  }

  int chunk;
  int within;
  int bin;
  std::vector<int> tensors;  // For each word.

 private:
  Expression Position() { return (draft_.At(chunk) * edge_) + draft_.At(within); }

  Ranker& ranker_;
  rewrite::Draft& draft_;
  Graph& graph_;
  int64_t edge_;
  int arguments_ = 0;  // Their numbers are below those of all sizes.
};

class RadixSorter {
 public:
  explicit RadixSorter(Ranker& ranker)
      : ranker_(ranker), draft_(ranker.draft()), graph_(ranker.graph()), chunks_(ranker) {
    const GraphAxis chunks = graph_.axes()[chunks_.chunk];
    counter_ = draft_.AddAxis("bin of a chunk", kBins * chunks.extent, chunks.variation);
  }

  void Run() {
    const Range range = graph_[ranker_.entry().key.id()].range;
    const int top = TopShiftOf(range);
    const bool keeps_all = graph_.IsTrue(ranker_.kept());
    for (int shift = 0; shift <= top; shift += kDigitBits)
      Distribute(DigitAt(shift, shift == top ? range.low >> top : 0), keeps_all && shift == top);
    // Terms that are left out go last.
    if (!keeps_all) Distribute((ranker_.EntryIn(chunks_.Words()).tag < 0).Select(1, 0), true);
  }

 private:
  // It is counted from `least`. The masks keep this within 32 bits, if the key is.
  Expression DigitAt(int shift, int64_t least) {
    const Expression bits = ranker_.EntryIn(chunks_.Words()).key >> (chunks_.Argument(shift) & 63);
    return ((bits & (kBins - 1)) - (chunks_.Argument(least) & (kBins - 1))) & (kBins - 1);
  }

  void Distribute(Expression digit, bool is_last) {
    const NodeId always = graph_.Condition(true);
    const NodeId counter =
        ((draft_.At(chunks_.bin) * draft_.ExtentOf(chunks_.chunk)) + draft_.At(chunks_.chunk)).id();
    const int counts = ranker_.Declare("counts", {counter_}, Dtype::kI32);
    ranker_.Write(counts, {chunks_.chunk, chunks_.bin}, {counter},
                  chunks_.Tally(digit, chunks_.Exists()), {graph_, always});

    const int64_t length = graph_.axes()[ranker_.axis()].extent;
    const Expression count = ranker_.Read(counts, {graph_.Coordinate(counter_)});
    const Expression ends(graph_, graph_.Scan(Running::kSum, count.id(), always, counter_));
    const int starts = ranker_.Store("starts", {counter_}, ends - count,
                                     length <= HighestOf(Dtype::kI32) ? Dtype::kI32 : Dtype::kI64);

    const Expression place(graph_, graph_.Make({.op = Op::kPlace,
                                                .bits = length,
                                                .over = Only(chunks_.within) | Only(chunks_.bin),
                                                .operands = {digit.id(), chunks_.Exists().id(),
                                                             ranker_.Read(starts, {counter}).id(),
                                                             graph_.Coordinate(chunks_.within)}}));
    const AxisOrder points = {chunks_.chunk, chunks_.within};
    const std::vector<Expression> words = chunks_.Words();
    if (is_last) {
      ranker_.Deliver(words, points, place, chunks_.Exists());
      return;
    }
    const NodeId index = place.AtLeast(0).AtMost(draft_.ExtentOf(ranker_.axis()) - 1).id();
    for (size_t word = 0; word < words.size(); ++word) {
      chunks_.tensors[word] =
          ranker_.Declare("entries", {ranker_.axis()}, chunks_.TypeOf(words[word]));
      ranker_.Write(chunks_.tensors[word], points, {index}, words[word], chunks_.Exists());
    }
  }

  Ranker& ranker_;
  rewrite::Draft& draft_;
  Graph& graph_;
  Chunks chunks_;
  int counter_;  // The axis of all chunks' counts of one bin, and then of the next.
};

class RadixSelector {
 public:
  explicit RadixSelector(Ranker& ranker)
      : ranker_(ranker),
        graph_(ranker.graph()),
        chunks_(ranker),
        rank_(ranker.Read(ranker.Store("rank", {}, ranker.rank(), Dtype::kI64))),
        exists_(rank_ >= 0) {}

  void Run() {
    const Entry wanted = ranker_.entry();
    const Entry stored = ranker_.EntryIn(chunks_.Words());
    const Expression kept = chunks_.Exists() & (stored.tag >= 0);
    const Expression key = Find(stored.key, graph_[wanted.key.id()].range, kept);
    const Expression tag =
        Find(stored.tag, graph_[wanted.tag.id()].range, kept & stored.key.Equals(key));
    const std::vector<Expression> words =
        ranker_.WordsOf({.key = key, .tag = exists_.Select(tag, -1)});
    Assignment last = ranker_.draft().last();
    last.value = ranker_.word().Equals(0).Select(words.front(), words.back()).id();
    ranker_.draft().ahead().push_back(last);
  }

 private:
  // The `field` that has the rank among those that are `kept`. The rank is then among its equals.
  Expression Find(Expression field, Range range, Expression kept) {
    const NodeId always = graph_.Condition(true);
    int shift = TopShiftOf(range);
    // What the digits so far come to, if the next is 0.
    Expression base = Keep("digits", chunks_.Argument(range.low >> shift));
    for (; shift >= 0; shift -= kDigitBits) {
      const Expression digit = (field >> chunks_.Argument(shift)) - base;
      const int counts =
          ranker_.Store("counts", {chunks_.chunk, chunks_.bin},
                        chunks_.Tally(digit & (kBins - 1), kept & (digit >= 0) & (digit < kBins)));
      const NodeId bin = graph_.Coordinate(chunks_.bin);
      const NodeId count = graph_.Reduce(
          Monoid::kSum, ranker_.Read(counts, {graph_.Coordinate(chunks_.chunk), bin}).id(), always,
          Only(chunks_.chunk));
      const int ends = ranker_.Store(
          "ends", {chunks_.bin}, {graph_, graph_.Scan(Running::kSum, count, always, chunks_.bin)},
          Dtype::kI64);
      exists_ = exists_ & (rank_ < ranker_.Read(ends, {graph_.Integer(kBins - 1)}));

      const NodeId is_before = (rank_ >= ranker_.Read(ends, {bin})).id();
      const Expression found = Keep("digit", {graph_, graph_.Reduce(Monoid::kSum, graph_.Integer(1),
                                                                    is_before, Only(chunks_.bin))});
      rank_ = Keep("rank", rank_ - ranker_.Read(ends, {(found - 1).id()}));
      base = Keep("digits", (base + found) * chunks_.Argument(shift > 0 ? kBins : 1));
    }
    return base;
  }

  Expression Keep(std::string_view role, Expression value) {
    return ranker_.Read(ranker_.Store(role, {}, value, Dtype::kI64));
  }

  Ranker& ranker_;
  Graph& graph_;
  Chunks chunks_;
  Expression rank_;
  Expression exists_;  // Whether any entry has it.
};

}  // namespace

int DigitsOf(Range range) {
  const uint64_t span = static_cast<uint64_t>(range.high) - static_cast<uint64_t>(range.low);
  return static_cast<int>(std::max<int64_t>(CeilDivide(std::bit_width(span), kDigitBits), 1));
}

void SortByDigits(Ranker& ranker) { RadixSorter(ranker).Run(); }

void SelectByDigits(Ranker& ranker) { RadixSelector(ranker).Run(); }

}  // namespace tilepool
