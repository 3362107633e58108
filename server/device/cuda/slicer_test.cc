#include "server/device/cuda/slicer.h"

#include <limits>
#include <map>

#include "gtest/gtest.h"

namespace tilepool {
namespace {

using tile::Span;

constexpr int64_t kWave = 4;

// Slices a pass to its end, and holds every part to the rules of a tile::Slice.
void CheckSlicing(const GpuPass& pass, bool carries, const std::vector<double>& budgets) {
  Slicer slicer(pass, kWave, carries);
  std::map<int64_t, int64_t> done;  // By cube: steps, counted through its turns and blocks.
  Span carried;
  double progress = 0;
  for (size_t i = 0; !slicer.done(); ++i) {
    const double budget = budgets[i % budgets.size()];
    const Slicer::Part part = slicer.Next(budget);
    ASSERT_LE(part.beats, std::max(budget, carries ? 1.0 : static_cast<double>(pass.steps)));
    ASSERT_TRUE(part.cubes.size() % kWave == 0 || part.cubes.end == pass.cubes);
    if (part.steps.size() < pass.steps) {
      ASSERT_TRUE(carries && part.cubes.size() <= kWave);
      ASSERT_TRUE(part.turns.size() == 1 && part.blocks.size() == 1);
      ASSERT_TRUE(part.steps.begin == 0 || part.cubes == carried);
      carried = part.cubes;
    }
    const int64_t of_turn = pass.blocks * pass.steps;
    for (int64_t cube = part.cubes.begin; cube < part.cubes.end; ++cube) {
      for (int64_t turn = part.turns.begin; turn < part.turns.end; ++turn) {
        for (int64_t block = part.blocks.begin; block < part.blocks.end; ++block) {
          ASSERT_EQ(done[cube], (turn * of_turn) + (block * pass.steps) + part.steps.begin);
          done[cube] += part.steps.size();
        }
      }
      ASSERT_EQ(part.ends_turns, done[cube] % of_turn == 0);
    }
    ASSERT_GT(slicer.progress(), progress);
    progress = slicer.progress();
  }
  EXPECT_EQ(progress, 1);
  ASSERT_EQ(std::ssize(done), pass.cubes);
  for (const auto& [cube, steps] : done) EXPECT_EQ(steps, pass.turns * pass.blocks * pass.steps);
}

TEST(SlicerTest, DoesEveryStepOnceAndInOrderWhateverTheBudgets) {
  const std::vector<std::vector<double>> all_budgets = {{0},  {2},        {7},         {31},
                                                        {95}, {1, 1e300}, {40, 3, 11}, {1e300}};
  for (const std::vector<double>& budgets : all_budgets) {
    for (int shape = 0; shape < 3 * 16; ++shape) {
      SCOPED_TRACE(testing::Message() << "shape " << shape << ", first budget " << budgets[0]);
      CheckSlicing({.cubes = 3 + (5 * (shape / 16)),
                    .turns = (shape & 1) != 0 ? 3 : 1,
                    .blocks = (shape & 2) != 0 ? 2 : 1,
                    .steps = (shape & 4) != 0 ? 5 : 1},
                   (shape & 8) != 0, budgets);
    }
  }
}

TEST(SlicerTest, CutsTheOutermostThingThatFits) {
  const auto first = [](double beats) {
    return Slicer({.cubes = 100, .turns = 10, .blocks = 10, .steps = 10}, kWave, true).Next(beats);
  };
  EXPECT_EQ(first(25000).cubes.size(), 100);
  EXPECT_EQ(first(3500).cubes.size(), 3 * kWave);
  EXPECT_EQ(first(350).turns.size(), 3);
  EXPECT_EQ(first(35).blocks.size(), 3);
  EXPECT_EQ(first(3.5).steps.size(), 3);
}

TEST(SlicerTest, HugeCountsNeitherOverflowNorPassTheGridLimit) {
  constexpr int64_t kHuge = (int64_t{1} << 62) + 1;
  Slicer slicer({.cubes = kHuge, .turns = kHuge, .blocks = kHuge, .steps = kHuge}, 132, true);
  EXPECT_EQ(slicer.Next(1000).steps, (Span{.begin = 0, .end = 1000}));
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  EXPECT_EQ(slicer.Next(kEndless).steps, (Span{.begin = 1000, .end = kHuge}));
  EXPECT_EQ(slicer.Next(kEndless).blocks, (Span{.begin = 1, .end = kHuge}));
  EXPECT_EQ(slicer.Next(kEndless).turns, (Span{.begin = 1, .end = kHuge}));
  EXPECT_EQ(slicer.Next(kEndless).cubes.size(), Slicer::kMostGrid / 132 * 132);
  EXPECT_LT(slicer.progress(), 1e-6);
}

TEST(PaceTest, SlowsAtOnceAndQuickensWithinBounds) {
  Pace pace(1);
  pace.Correct(1000);
  EXPECT_EQ(pace.seconds(), 1000);
  pace.Correct(0);
  EXPECT_EQ(pace.seconds(), 1000 / Pace::kMostQuickening);
  for (int i = 0; i < 20; ++i) pace.Correct(0);
  EXPECT_EQ(pace.seconds(), 1 / Pace::kMostGainOnEstimate);
}

}  // namespace
}  // namespace tilepool
