#include "core/space/space.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/space/launcher.h"
#include "core/space/partitioning.h"

namespace tilepool {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

AxisSize M(int64_t size) { return {.axis = Axis("m"), .size = size}; }
AxisSize N(int64_t size) { return {.axis = Axis("n"), .size = size}; }
AxisSize K(int64_t size) { return {.axis = Axis("k"), .size = size}; }

Level Cut(Takers takers, std::vector<AxisSize> edges) {
  return {.takers = takers, .edges = std::move(edges)};
}

absl::StatusOr<Partitioning> Matmul(Cuts cuts) {
  return Partitioning::Make(*Space::Of({M(100), N(64), K(70)}), 2, std::move(cuts));
}

absl::StatusOr<Launcher> Launch(Cuts cuts) {
  return Launcher::Make(*Matmul(std::move(cuts)), {100, 64, 70},
                        {.name = "cpu", .leaves = {Leaf::kFma}});
}

TEST(Shape, FindsAxesAndSubspaces) {
  const Shape shape = Space::Of({M(2), N(3), K(4)})->shape();
  EXPECT_EQ(shape.PositionOf(Axis("k")), 2);
  EXPECT_FALSE(shape.Contains(Axis("j")));
  EXPECT_EQ(*shape.Subspace({Axis("k"), Axis("m")}), Space::Of({K(4), M(2)})->shape());
  EXPECT_FALSE(shape.Subspace({Axis("j")}).ok());
  EXPECT_FALSE(Space::Of({M(2), M(2)}).ok());
  EXPECT_FALSE(Space::Of({M(-1)}).ok());
  EXPECT_FALSE(Extent::Dynamic().size().ok());
}

TEST(Space, IdentityIgnoresDynamicSizes) {
  const Space small = *Space::Of({M(2), N(3)});
  const Space large = *Space::Of({M(9), N(3)});
  EXPECT_NE(small, large);
  EXPECT_EQ(*small.WithDynamic({Axis("m")}), *large.WithDynamic({Axis("m")}));
  EXPECT_EQ(small.AllDynamic(), large.AllDynamic());
  EXPECT_EQ(large.AllDynamic().size(0), 9);
}

TEST(Space, MergesInOrderOfFirstAppearance) {
  EXPECT_EQ(*Space::Merge(*Space::Of({M(1), K(4)}), *Space::Of({N(3), K(1), M(5)})),
            *Space::Of({M(5), K(4), N(3)}));
  const Space dynamic = Space::Of({M(7)})->AllDynamic();
  EXPECT_EQ(*Space::Merge(*Space::Of({M(5)}), dynamic), dynamic);
  EXPECT_EQ(*Space::Merge(dynamic, *Space::Of({M(5)})), dynamic);
  EXPECT_THAT(Space::Merge(*Space::Of({M(5)}), *Space::Of({M(6)})).status().message(),
              HasSubstr("axis m has conflicting extents 5 and 6"));
}

TEST(Partitioning, KnowsItsLeafAndOverhang) {
  const Partitioning partitioning =
      *Matmul({.levels = {Cut(Takers::kCubes, {M(32), N(32)}), Cut(Takers::kUnits, {M(4)})}});
  EXPECT_EQ(partitioning.Leaf(), Space::Of({M(4), N(32), K(70)})->shape());
  EXPECT_THAT(partitioning.OverhangingAxes(), ElementsAre(Axis("m")));
  EXPECT_EQ(partitioning.ToString(),
            "              m        n        k\n"
            "space       100       64       70\n"
            "cubes        32       32        -\n"
            "units         4        -        -\n");
}

TEST(Partitioning, NamesTheRuleThatIsBroken) {
  const auto fault = [](std::vector<Level> levels, std::optional<int64_t> grid = std::nullopt) {
    return std::string(Matmul({.levels = std::move(levels), .grid = grid}).status().message());
  };
  EXPECT_THAT(fault({Cut(Takers::kCubes, {K(8)})}), HasSubstr("across"));
  EXPECT_THAT(fault({Cut(Takers::kCubes, {M(0)})}), HasSubstr("positive"));
  EXPECT_THAT(fault({Cut(Takers::kCubes, {M(8)}), Cut(Takers::kWalk, {M(3)})}),
              HasSubstr("divide"));
  EXPECT_THAT(fault({Cut(Takers::kWalk, {}), Cut(Takers::kCubes, {})}), HasSubstr("out of place"));
  EXPECT_THAT(fault({Cut(Takers::kPlanes, {}), Cut(Takers::kPlanes, {})}),
              HasSubstr("out of place"));
  EXPECT_THAT(fault({Cut(Takers::kWalk, {{.axis = Axis("j"), .size = 2}})}),
              HasSubstr("no axis j"));
  EXPECT_THAT(fault({{.across = {M(2)}}}), HasSubstr("result axis"));
  EXPECT_THAT(fault({{.across = {K(2)}, .shared_by = 2}}), HasSubstr("excludes"));
  EXPECT_THAT(fault({{.shared_by = 2}}, 3), HasSubstr("excludes"));
  EXPECT_THAT(fault({{.stages = 2}}), HasSubstr("options of a walk"));
  EXPECT_THAT(fault({}, 0), HasSubstr("positive"));
}

TEST(Launcher, DerivesTheGridUnlessItIsStated) {
  const Level cubes = Cut(Takers::kCubes, {M(32), N(32)});
  EXPECT_EQ(Launch({})->grid(), 1);
  EXPECT_EQ(Launch({.levels = {cubes}})->grid(), 8);
  EXPECT_EQ(Launch({.levels = {cubes}, .grid = 3})->grid(), 3);
}

TEST(Launcher, LeavesOutEmptyRunsOfASplit) {
  const Launcher launcher =
      *Launch({.levels = {{.edges = {M(50)}, .across = {K(5)}}, Cut(Takers::kWalk, {K(32)})}});
  EXPECT_EQ(launcher.grid(), 10);
  EXPECT_EQ(launcher.splits(), 3);
  EXPECT_EQ(launcher.partials(), 6);
}

TEST(Launcher, ChecksSizesAndTheDevice) {
  EXPECT_TRUE(absl::IsFailedPrecondition(Launch({.leaf = Leaf::kWgmma}).status()));
  EXPECT_THAT(Launcher::Make(*Matmul({}), {99, 64, 70}, {}).status().message(), HasSubstr("99"));
  const Partitioning dynamic = *Partitioning::Make(Space::Of({M(8)})->AllDynamic(), 1,
                                                   {.levels = {Cut(Takers::kCubes, {M(8)})}});
  EXPECT_EQ(Launcher::Make(dynamic, {17}, {})->grid(), 3);
  EXPECT_TRUE(
      absl::IsFailedPrecondition(Launcher::Make(dynamic, {17}, {.most_shares = 2}).status()));
}

}  // namespace
}  // namespace tilepool
