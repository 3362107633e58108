#include "kernels/jit/clang.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/jit/module.h"
#include "kernels/jit/test_headers.h"

namespace tilepool {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::unique_ptr<Compiler> Make(std::vector<std::string> flags = {"-O2"},
                               absl::Span<const EmbeddedFile> headers = TestHeaders()) {
  return MakeClangCompiler(std::move(flags), headers).value();
}

TEST(EmbeddedFilesTest, KeepTheirPathAndText) {
  ASSERT_EQ(TestHeaders().size(), 1);
  EXPECT_EQ(TestHeaders()[0].path, "kernels/jit/testdata/answer.h");
  EXPECT_THAT(TestHeaders()[0].text, HasSubstr(R"("quotes", a \ and 100% of a $DOLLAR)"));
}

TEST(ClangTest, CodeSeesTheHeadersAndLibm) {
  const std::string object = Make()
                                 ->Compile(R"(
      #include "kernels/jit/testdata/answer.h"
      extern "C" double Compute(double x) { return kAnswer + __builtin_erf(x); })",
                                           {})
                                 .value();
  const std::shared_ptr<const Module> module = Module::Load(object).value();
  EXPECT_EQ(reinterpret_cast<double (*)(double)>(module->Symbol("Compute"))(0.5),
            42 + std::erf(0.5));
  EXPECT_EQ(module->Symbol("Missing"), nullptr);
}

constexpr std::string_view kIncludeAnswer = "#include \"kernels/jit/testdata/answer.h\"\n";

TEST(ClangTest, AHeaderThatIsOftenIncludedMeansTheSame) {
  const std::unique_ptr<Compiler> clang = Make();
  for (int i = 0; i < 5; ++i) {
    const std::string source =
        absl::StrCat(kIncludeAnswer, R"(extern "C" int Get() { return kAnswer + )", i, "; }");
    const auto module = Module::Load(clang->Compile(source, {}).value()).value();
    EXPECT_EQ(reinterpret_cast<int (*)()>(module->Symbol("Get"))(), 42 + i);
  }
  EXPECT_THAT(clang->Compile(absl::StrCat(kIncludeAnswer, "oops"), {}).status().message(),
              HasSubstr("kernel.cc:2"));
}

TEST(ClangTest, JoinedSourcesKeepTheirOwnNamesAndEntries) {
  const auto clang = MakeClangCompiler({"-O0"}, TestHeaders(), {"Get", "Extra"}).value();
  const std::string one =
      absl::StrCat(kIncludeAnswer,
                   R"(int Own() { return 1; } extern "C" int Get() { return kAnswer + Own(); })");
  const std::string two = absl::StrCat(kIncludeAnswer, R"(int Own() { return 2; }
      extern "C" int Get() { return kAnswer + Own(); } extern "C" void Extra() {})");
  EXPECT_TRUE(clang->CanJoin(one, two));
  EXPECT_FALSE(clang->CanJoin(one, "int x;"));
  EXPECT_FALSE(Make()->CanJoin(one, two));
  const std::vector<std::string> libraries = clang->CompileJoined({one, two}, {}).value();
  for (const int part : {0, 1}) {
    const auto module = Module::Load(libraries.at(part)).value();
    EXPECT_EQ(reinterpret_cast<int (*)()>(module->Symbol("Get"))(), 43 + part);
    EXPECT_EQ(module->Symbol("Extra") != nullptr, part == 1);
  }
}

TEST(ClangTest, AnErrorIsQuoted) {
  EXPECT_THAT(Make()->Compile("#include <vector>", {}).status().message(),
              AllOf(HasSubstr("kernel.cc:1"), HasSubstr("'vector' file not found")));
}

TEST(ClangTest, ARejectedFlagFailsAtOnce) {
  EXPECT_THAT(MakeClangCompiler({"--no-such-flag"}, {}).status().message(),
              AllOf(HasSubstr("clang 22 or later"), HasSubstr("--no-such-flag")));
}

TEST(ClangTest, IdentityCoversFlagsHeadersAndTheProcessor) {
  const std::string identity = Make()->identity();
  EXPECT_EQ(Make()->identity(), identity);
  EXPECT_NE(Make({"-O1"})->identity(), identity);
  EXPECT_NE(Make({"-O2"}, {{.path = TestHeaders()[0].path, .text = ""}})->identity(), identity);
  EXPECT_THAT(Make({"-march=native"})->identity(), HasSubstr("+sse2"));
}

TEST(ModuleTest, ModulesLoadedOneAfterAnotherStayDistinct) {
  const std::string object =
      Make()
          ->Compile(R"(extern "C" int Count() { static int count; return ++count; })", {})
          .value();
  std::vector<std::shared_ptr<const Module>> modules;
  for (int i = 0; i < 100; ++i) {
    modules.push_back(Module::Load(object).value());
    EXPECT_EQ(reinterpret_cast<int (*)()>(modules.back()->Symbol("Count"))(), 1);
  }
}

TEST(ModuleTest, AnUnresolvedSymbolFailsTheLoad) {
  const std::string object =
      Make()->Compile(R"(extern "C" void Nowhere(); void Call() { Nowhere(); })", {}).value();
  EXPECT_THAT(Module::Load(object).status().message(), HasSubstr("Nowhere"));
}

}  // namespace
}  // namespace tilepool
