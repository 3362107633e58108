// Cuts one pass of a CUDA kernel into launches of a wanted length.

#ifndef SERVER_DEVICE_CUDA_SLICER_H_
#define SERVER_DEVICE_CUDA_SLICER_H_

#include <atomic>
#include <cstdint>

#include "core/executable/gpu_launch.h"
#include "kernels/tile/step.h"

namespace tilepool {

// Work is counted in **beats**. In one beat, each cube of a wave does one step.
class Slicer {
 public:
  static constexpr int64_t kMostGrid = (int64_t{1} << 31) - 1;

  // What one launch does.
  struct Part {
    tile::Span cubes;
    tile::Span turns;
    tile::Span blocks;
    tile::Span steps;
    double beats = 0;
    bool ends_turns = false;  // Its cubes will have finished their shares of these turns.
  };

  // `carries` says whether sums can wait between launches, so that a block's steps can be cut.
  Slicer(const GpuPass& pass, int64_t wave, bool carries);

  [[nodiscard]] bool done() const { return cube_ >= cubes_; }
  [[nodiscard]] double progress() const;

  // Of the whole pass, and of as many whole turns as have about `shares`, but at least one.
  [[nodiscard]] double beats() const;
  [[nodiscard]] double BeatsOfShares(int64_t shares) const;

  // The next part: as much as fits in `beats`, but never nothing. It has whole waves if one fits;
  // or else whole turns of one wave; or else whole blocks of one turn; or else steps of one block.
  Part Next(double beats);

 private:
  [[nodiscard]] double BeatsOfTurn() const;
  [[nodiscard]] Part Choose(double beats) const;

  int64_t cubes_;
  int64_t turns_;
  int64_t blocks_;
  int64_t steps_;
  int64_t wave_;
  int64_t most_waves_;  // In one launch.
  bool carries_;

  // Where the next part begins.
  int64_t cube_ = 0;
  int64_t turn_ = 0;
  int64_t block_ = 0;
  int64_t step_ = 0;
  double beats_done_ = 0;
};

// How long a beat of some pass takes: an estimate at first, and then what was measured.
// Thread-safe.
class Pace {
 public:
  // Walks that data or a mask cut short make some beats nearly free, which says nothing of the
  // next. So a pace quickens only by degrees, and only so far past the estimate.
  static constexpr double kMostQuickening = 4;
  static constexpr double kMostGainOnEstimate = 16;

  explicit Pace(double estimated_seconds);

  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] bool measured() const { return measured_; }

  // Some work took `ratio` times as long as seconds() foretold.
  void Correct(double ratio);

 private:
  const double least_seconds_;
  std::atomic<double> seconds_;
  std::atomic<bool> measured_ = false;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_SLICER_H_
