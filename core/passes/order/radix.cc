#include "core/passes/order/radix.h"

#include <algorithm>
#include <utility>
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

// What sorting and selecting have in common: a row, in chunks.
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
  }

  // The ranker's, with no tag if its term is left out.
  Entry KeptEntry() {
    const Entry entry = ranker_.entry();
    return {.key = entry.key, .tag = Expression(graph_, ranker_.kept()).Select(entry.tag, -1)};
  }
  int StoreRow(std::string_view role, Expression value) {
    return ranker_.Store(role, {ranker_.axis()}, value, Dtype::kI64);
  }

  // At the point of `chunk` and `within`.
  Expression Exists() { return Position() < draft_.ExtentOf(ranker_.axis()); }
  Expression Read(int row) { return ranker_.Read(row, {Position().id()}); }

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

 private:
  Expression Position() { return (draft_.At(chunk) * edge_) + draft_.At(within); }

  Ranker& ranker_;
  rewrite::Draft& draft_;
  Graph& graph_;
  int64_t edge_;
  int arguments_ = 0;  // Their numbers are below those of all sizes.
};

// What it moves is always one word: a tag, and above that as much of the key as there is room for.
// If that is not all, the next piece is fetched by the tag once these digits are done.
class RadixSorter {
 public:
  explicit RadixSorter(Ranker& ranker)
      : ranker_(ranker),
        draft_(ranker.draft()),
        graph_(ranker.graph()),
        chunks_(ranker),
        length_(graph_.axes()[ranker.axis()].extent),
        tag_bits_(std::max(32, kDigitBits * DigitsOf({.low = 0, .high = (4 * length_) - 1}))) {
    const GraphAxis chunks = graph_.axes()[chunks_.chunk];
    counter_ = draft_.AddAxis("bin of a chunk", kBins * chunks.extent, chunks.variation);
  }

  void Run() {
    const Entry entry = chunks_.KeptEntry();
    range_ = graph_[entry.key.id()].range;
    if (ranker_.WordsOf(entry).size() == 1) {
      SortPiece(entry, 0, /*delivers=*/true);
    } else {
      SortInPieces(entry);
    }
  }

 private:
  void SortInPieces(const Entry& entry) {
    // Each is a tensor of its own, so that more of what is fetched at random is in the cache.
    std::vector<int> pieces;
    for (int first = 0; first < 64; first += piece_bits()) {
      const Expression piece(graph_, graph_.Cast((entry.key >> first).id(), Dtype::kI32));
      pieces.push_back(ranker_.Store("keys", {ranker_.axis()}, piece, Dtype::kI32));
    }
    const Expression rank = draft_.At(ranker_.axis());
    const int last = TopShiftOf(range_) / piece_bits();
    Expression tag = entry.tag;
    Expression place = rank;
    for (int piece = 0; piece <= last; ++piece) {
      SortPiece({.key = ranker_.Read(pieces[piece], {place.id()}), .tag = tag},
                piece * piece_bits(), /*delivers=*/false);
      tag = TagIn(ranker_.Read(words_, {rank.id()}));
      place = tag >> 1;
    }
    Expression key(graph_, graph_.Integer(0));
    for (int piece = 0; std::cmp_less(piece, pieces.size()); ++piece) {
      const Expression bits = piece == last ? ranker_.Read(words_, {rank.id()}) >> tag_bits_
                                            : ranker_.Read(pieces[piece], {place.id()});
      key = key | (LowBitsOf(bits, piece_bits()) << (piece * piece_bits()));
    }
    ranker_.Deliver(ranker_.WordsOf({.key = key, .tag = tag}), {ranker_.axis()}, rank,
                    {graph_, graph_.Condition(true)});
  }

  // By the digits of `entry`'s key, which is the real one's from bit `first` on.
  void SortPiece(const Entry& entry, int first, bool delivers) {
    words_ = chunks_.StoreRow("entries", (entry.key << tag_bits_) | LowBitsOf(entry.tag, tag_bits_));
    const bool keeps_all = graph_.IsTrue(ranker_.kept());
    const int top = TopShiftOf(range_);
    const int end = first + piece_bits();
    for (int shift = first; shift <= top && shift < end; shift += kDigitBits) {
      Distribute(DigitAt(shift - first, shift == top ? range_.low >> top : 0),
                 delivers && keeps_all && shift == top);
    }
    // Terms that are left out go last.
    if (!keeps_all && top < end)
      Distribute((TagIn(chunks_.Read(words_)) < 0).Select(1, 0), delivers);
  }

  [[nodiscard]] int piece_bits() const { return 64 - tag_bits_; }
  static Expression LowBitsOf(Expression value, int bits) {
    return value & ((int64_t{1} << bits) - 1);
  }
  [[nodiscard]] Expression TagIn(Expression word) const {
    return (word << piece_bits()) >> piece_bits();
  }

  // Of the piece, counted from `least`. The masks keep all this within 32 bits.
  Expression DigitAt(int shift, int64_t least) {
    const Expression bits = (chunks_.Read(words_) >> tag_bits_) >> (chunks_.Argument(shift) & 31);
    return ((bits & (kBins - 1)) - (chunks_.Argument(least) & (kBins - 1))) & (kBins - 1);
  }

  void Distribute(Expression digit, bool is_last) {
    const NodeId always = graph_.Condition(true);
    const NodeId counter =
        ((draft_.At(chunks_.bin) * draft_.ExtentOf(chunks_.chunk)) + draft_.At(chunks_.chunk)).id();
    const int counts = ranker_.Declare("counts", {counter_}, Dtype::kI32);
    ranker_.Write(counts, {chunks_.chunk, chunks_.bin}, {counter},
                  chunks_.Tally(digit, chunks_.Exists()), {graph_, always});

    const Expression count = ranker_.Read(counts, {graph_.Coordinate(counter_)});
    const Expression ends(graph_, graph_.Scan(Running::kSum, count.id(), always, counter_));
    const int starts = ranker_.Store("starts", {counter_}, ends - count,
                                     length_ <= HighestOf(Dtype::kI32) ? Dtype::kI32 : Dtype::kI64);

    const Expression place(graph_, graph_.Make({.op = Op::kPlace,
                                                .bits = length_,
                                                .over = Only(chunks_.within) | Only(chunks_.bin),
                                                .operands = {digit.id(), chunks_.Exists().id(),
                                                             ranker_.Read(starts, {counter}).id(),
                                                             graph_.Coordinate(chunks_.within)}}));
    const AxisOrder points = {chunks_.chunk, chunks_.within};
    const Expression word = chunks_.Read(words_);
    if (is_last) {
      ranker_.Deliver({word}, points, place, chunks_.Exists());
      return;
    }
    const NodeId index = place.AtLeast(0).AtMost(draft_.ExtentOf(ranker_.axis()) - 1).id();
    words_ = ranker_.Declare("entries", {ranker_.axis()}, Dtype::kI64);
    ranker_.Write(words_, points, {index}, word, chunks_.Exists());
  }

  Ranker& ranker_;
  rewrite::Draft& draft_;
  Graph& graph_;
  Chunks chunks_;
  int64_t length_;
  int tag_bits_;
  Range range_;  // Of the keys.
  int counter_;     // The axis of all chunks' counts of one bin, and then of the next.
  int words_ = -1;  // The tensor that has them in the order so far.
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
    std::vector<Expression> stored_words = ranker_.WordsOf(chunks_.KeptEntry());
    for (Expression& word : stored_words) word = chunks_.Read(chunks_.StoreRow("entries", word));
    const Entry stored = ranker_.EntryIn(stored_words);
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
