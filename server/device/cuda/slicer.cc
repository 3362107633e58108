#include "server/device/cuda/slicer.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace tilepool {
namespace {

// No step is over in less, whatever its estimate.
constexpr double kLeastEstimate = 1e-9;

double Real(int64_t count) { return static_cast<double>(count); }

// From `begin` on, as many things as `wanted` says, but at least one and none past `end`.
tile::Span Take(int64_t begin, int64_t end, double wanted) {
  if (wanted >= Real(end - begin)) return {.begin = begin, .end = end};
  return {.begin = begin,
          .end = begin + std::clamp<int64_t>(static_cast<int64_t>(wanted), 1, end - begin)};
}

}  // namespace

Slicer::Slicer(const GpuPass& pass, int64_t wave, bool carries)
    : cubes_(pass.cubes),
      turns_(std::max<int64_t>(pass.turns, 1)),
      blocks_(std::max<int64_t>(pass.blocks, 1)),
      steps_(std::max<int64_t>(pass.steps, 1)),
      wave_(std::clamp<int64_t>(wave, 1, kMostGrid)),
      most_waves_(pass.one_wave ? 1 : std::max<int64_t>(kMostGrid / wave_ / pass.members, 1)),
      carries_(carries) {}

double Slicer::progress() const { return done() ? 1 : std::min(beats_done_ / beats(), 1.0); }

double Slicer::beats() const {
  return Real(CeilDivide(cubes_, wave_)) * Real(turns_) * BeatsOfTurn();
}

double Slicer::BeatsOfShares(int64_t shares) const {
  return Real(CeilDivide(shares, std::clamp<int64_t>(cubes_, 1, wave_))) * BeatsOfTurn();
}

double Slicer::BeatsOfTurn() const { return Real(blocks_) * Real(steps_); }

Slicer::Part Slicer::Choose(double beats) const {
  Part part{.cubes = {.begin = cube_, .end = cube_ + std::min(wave_, cubes_ - cube_)},
            .turns = {.begin = turn_, .end = turn_ + 1},
            .blocks = {.begin = block_, .end = block_ + 1},
            .steps = {.begin = step_, .end = steps_}};
  if (step_ > 0 || (carries_ && beats < Real(steps_))) {
    part.steps = Take(step_, steps_, beats);
    return part;
  }
  part.blocks = Take(block_, blocks_, beats / Real(steps_));
  if (part.blocks.size() < blocks_) return part;
  part.turns = Take(turn_, turns_, beats / BeatsOfTurn());
  if (part.turns.size() < turns_) return part;
  const int64_t waves = Take(0, most_waves_, beats / BeatsOfTurn() / Real(turns_)).size();
  part.cubes.end = cube_ + std::min(waves * wave_, cubes_ - cube_);
  return part;
}

Slicer::Part Slicer::Next(double beats) {
  Part part = Choose(beats);
  part.beats = Real(CeilDivide(part.cubes.size(), wave_)) * Real(part.turns.size()) *
               Real(part.blocks.size()) * Real(part.steps.size());
  beats_done_ += part.beats;

  step_ = part.steps.end % steps_;
  if (step_ > 0) return part;
  block_ = part.blocks.end % blocks_;
  if (block_ > 0) return part;
  part.ends_turns = true;
  turn_ = part.turns.end % turns_;
  if (turn_ == 0) cube_ = part.cubes.end;
  return part;
}

Pace::Pace(double estimated_seconds)
    : least_seconds_(std::max(kLeastEstimate, estimated_seconds) / kMostGainOnEstimate),
      seconds_(least_seconds_ * kMostGainOnEstimate) {}

void Pace::Correct(double ratio) {
  seconds_ = std::max(least_seconds_, seconds_ * std::max(1 / kMostQuickening, ratio));
  measured_ = true;
}

}  // namespace tilepool
