#include "tests/gpusim/ptx/reconverge.h"

#include <algorithm>
#include <utility>

namespace gpusim {
namespace {

// Sorts the strongly connected parts of the flow graph topologically. Each is a loop, whose inside
// is sorted likewise once its head is taken out.
class Ranker {
 public:
  explicit Ranker(std::vector<Instruction>& instructions) : instructions_(instructions) {
    const int size = instructions.size();
    std::vector<bool> leads(size + 1);
    leads[0] = true;
    for (int i = 0; i < size; ++i) {
      for (const int target : instructions[i].targets) leads[target] = true;
      if (instructions[i].flow >= Flow::kBranch) leads[i + 1] = true;
    }
    std::vector<int> run_of(size);
    for (int i = 0; i < size; ++i) {
      if (leads[i]) runs_.push_back({.begin = i});
      runs_.back().end = i + 1;
      run_of[i] = runs_.size() - 1;
    }
    for (Run& run : runs_) {
      const Instruction& last = instructions[run.end - 1];
      for (const int target : last.targets) run.successors.push_back(run_of[target]);
      if (last.flow < Flow::kBranch || last.guard.present())
        run.successors.push_back(run_of[run.end]);
    }
  }

  void Rank() {
    next_rank_ = instructions_.size();
    Visit(0);
  }

 private:
  static constexpr int kUnseen = 0;
  static constexpr int kDone = 1 << 30;

  // Instructions that no branch enters or leaves midway.
  struct Run {
    int begin = 0;
    int end = 0;
    std::vector<int> successors;
    int number = kUnseen;
  };

  // Tarjan's search, which finishes the last part first. Returns the least number it reaches.
  int Visit(int index) {
    Run& run = runs_[index];
    const size_t depth = stack_.size();
    stack_.push_back(index);
    run.number = ++count_;
    int least = kDone;
    for (const int next : run.successors) {
      least = std::min(least, runs_[next].number == kUnseen ? Visit(next) : runs_[next].number);
    }
    if (least < run.number) return least;
    for (; stack_.size() > depth; stack_.pop_back()) runs_[stack_.back()].number = kUnseen;
    run.number = kDone;
    for (const int next : run.successors) {
      if (runs_[next].number == kUnseen) Visit(next);
    }
    for (int i = run.end; i-- > run.begin;) instructions_[i].rank = --next_rank_;
    return kDone;
  }

  std::vector<Instruction>& instructions_;
  std::vector<Run> runs_;
  std::vector<int> stack_;
  int count_ = 0;
  int next_rank_ = 0;
};

}  // namespace

void RankForReconvergence(std::vector<Instruction>& instructions) { Ranker(instructions).Rank(); }

}  // namespace gpusim
