#include "kernels/jit/nvrtc.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/jit/test_headers.h"

namespace tilepool {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view kSource = R"(
  #include "kernels/jit/testdata/answer.h"
  extern "C" __global__ void entry(int* out) { *out = kAnswer; })";

std::unique_ptr<Compiler> For(int architecture, CudaImage image) {
  return MakeNvrtcCompiler(Nvrtc::Find().value(), architecture, image, TestHeaders()).value();
}

TEST(NvrtcTest, GivesACubinOrItsPtx) {
  EXPECT_THAT(For(80, CudaImage::kCubin)->Compile(kSource, {}).value(), StartsWith("\177ELF"));
  EXPECT_THAT(For(90, CudaImage::kPtx)->Compile(kSource, {}).value(),
              AllOf(HasSubstr(".target sm_90a"), HasSubstr(" 42;")));
}

TEST(NvrtcTest, ChecksInlineAssemblyEvenForPtxAndQuotesItsLog) {
  const absl::Status status = For(80, CudaImage::kPtx)
                                  ->Compile(R"(__global__ void f() { asm("nonsense;"); })", {})
                                  .status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInternal);
  EXPECT_THAT(status.message(), HasSubstr("nonsense"));
}

TEST(NvrtcTest, ItsIdentityHasTheArchitectureTheImageAndTheHeaders) {
  const std::string identity = For(80, CudaImage::kCubin)->identity();
  EXPECT_NE(For(89, CudaImage::kCubin)->identity(), identity);
  EXPECT_NE(For(80, CudaImage::kPtx)->identity(), identity);
  EXPECT_NE(MakeNvrtcCompiler(Nvrtc::Find().value(), 80, CudaImage::kCubin, {}).value()->identity(),
            identity);
}

TEST(NvrtcTest, RefusesAnArchitectureThatItLacks) {
  EXPECT_THAT(
      MakeNvrtcCompiler(Nvrtc::Find().value(), 70, CudaImage::kCubin, {}).status().message(),
      HasSubstr("cannot compile for sm_70"));
}

}  // namespace
}  // namespace tilepool

int main(int argc, char** argv) {
  tilepool::ActAsNvrtcChild(std::vector<std::string_view>(argv + 1, argv + argc),
                            tilepool::TestHeaders());
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
