#include "core/formula/check.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tilepool {
namespace {

using ::testing::HasSubstr;

Input Array(std::string name, Dtype dtype, const Sizes& shape) {
  return {.name = std::move(name),
          .value = TensorType{.dtype = dtype, .layout = *Layout::Dense(shape)}};
}

absl::StatusOr<ProgramIr> Checked(std::string text) {
  const std::vector<Input> inputs = {
      Array("a", Dtype::kF32, {3, 64}), Array("b", Dtype::kF32, {65, 2}),
      Array("h", Dtype::kBf16, {4}),    Array("q", Dtype::kI4, {4}),
      Array("x", Dtype::kF32, {4}),     {.name = "count", .value = Scalar(int64_t{7})}};
  ASSIGN_OR_RETURN(const Formula formula, Formula::Parse(std::move(text)));
  History history;
  return Check(formula, inputs, {}, {}, history);
}

std::string Error(std::string text) {
  return std::string(Checked(std::move(text)).status().message());
}

TensorType Result(std::string text) {
  const absl::StatusOr<ProgramIr> checked = Checked(std::move(text));
  EXPECT_TRUE(checked.ok()) << checked.status();
  return checked.ok() ? checked->tensors[checked->outputs[0]].type : TensorType();
}

// The value of a constant expression, by way of an inline extent.
int64_t Value(std::string_view expression) {
  const TensorType type = Result(absl::StrCat("y[i: 1000 + (", expression, ")] = i"));
  return type.layout.ElementCount() - 1000;
}

std::string Repeat(std::string_view text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

TEST(Errors, PointAtThePlaceInCharacters) {
  EXPECT_EQ(Error("\uFEFF# Größe\r\n  größe[α] = x[α] × 2"),
            "line 2, column 19: the character U+00D7 cannot stand here\n"
            "  größe[α] = x[α] × 2\n"
            "                  ^");
  EXPECT_EQ(Error("c[m, n] = sum(a[m, k] * b[k, n], k)"),
            "line 1, column 27: axis k is 64 in a (dimension 1) but 65 in b (dimension 0)\n"
            "  c[m, n] = sum(a[m, k] * b[k, n], k)\n"
            "                            ^");
}

TEST(Errors, NameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {" # nothing\n", "empty"},
      {"y[i] = (x[i]", "never closed"},
      {"y[i] = x[i)", "closes no bracket"},
      {"y[i] = x[i] x[i]", "expected an operator"},
      {"y[i] = x[i] if 1 else 0", "keyword"},
      {"y = 1__0", "not a number"},
      {"y = 010", "start with 0"},
      {"y = 18446744073709551616", "64 bits"},
      {"y[i]: float = x[i]", "expected a type"},
      {"y[i, i] = x[i]", "distinct axes"},
      {"y[i] += x[i]", "no tensor y"},
      {"x[i]: f16 = 1", "keeps its type"},
      {"x = 1", "give it indices"},
      {"d = 1; d = 2", "already a definition"},
      {"y[i] = x(i)", "square brackets"},
      {"y[i] = x[i] * h", "needs indices"},
      {"y[i] = count[i]", "is a number"},
      {"y[i] = where(x[i] > 0, x[i])", "whole of a write"},
      {"y[i] = where(q[i], 1, 2)", "must be a condition"},
      {"y[i] = x[i] & 1", "must be an integer"},
      {"y[i] = pad(x[i] + 1)", "pad(x[...])"},
      {"y[i] = max(x[i], 0)", "maximum"},
      {"y = argmax(a[i, j], i, j)", "one axis"},
      {"y = sum(x[i], i, i)", "distinct axes"},
      {"y = size(x, 1)", "no dimension 1"},
      {"y[i: q[0]] = 1", "cannot use q"},
      {"y[i: count - 8] = 1", "extent -1"},
      {"y[i: 3] = sum(x[i], i=4)", "two extents"},
      {"y[i] = x[i:2]", "not in a read"},
      {"d = x[i]; e = d + 1; x[i] = 0; y[i] = e", "e reads x"},
  };
  for (const auto& [formula, cause] : cases)
    EXPECT_THAT(Error(formula), HasSubstr(cause)) << formula;
}

TEST(Grammar, IsPythons) {
  EXPECT_EQ(Value("2 + 3 * 4 - 5"), 9);
  EXPECT_EQ(Value("i64(-2 ** 2)"), -4);
  EXPECT_EQ(Value("i64(2 ** 3 ** 2 * 2 ** -1)"), 256);
  EXPECT_EQ(Value("1 << 2 + 1 | 6 & 3 ^ 1"), 11);
  EXPECT_EQ(Value("-7 // 2 * 10 + -7 % 2"), -39);
  EXPECT_EQ(Value("3 > 2 > 1"), 1);
  EXPECT_EQ(Value("(3 > 2) > 1"), 0);
  EXPECT_EQ(Value("not 1 == 2 and False or True"), 1);
  EXPECT_EQ(Value("0x1e + 0b11 + 0o7 + 1_0 + i64(1e+1 + .5 + 2.)"), 62);
  EXPECT_EQ(Value("0xFFFFFFFFFFFFFFFF"), -1);
  EXPECT_EQ(Value("i64(ceil(size(b, 0) / count))"), 10);
  EXPECT_EQ(Value("i4(9) + u2(-1) + i8(-1e9) + 5 // 0"), -132);
  EXPECT_EQ(Result("y[(j, i,)] = \\\n a[i,\n j];").layout.shape(), Sizes({64, 3}));
}

TEST(Types, FollowWhatIsRead) {
  EXPECT_EQ(Result("y[i] = q[i]").dtype, Dtype::kI4);
  EXPECT_EQ(Result("y[i] = -q[i]").dtype, Dtype::kI64);
  EXPECT_EQ(Result("y[i] = h[i] * q[i] * 0.5 * count").dtype, Dtype::kBf16);
  EXPECT_EQ(Result("y[i] = h[i] * x[i]").dtype, Dtype::kF32);
  EXPECT_EQ(Result("y[i] = where(x[i] > 0, h[i], 0)").dtype, Dtype::kBf16);
  EXPECT_EQ(Result("y[i] = f16(x[i]) + 1").dtype, Dtype::kF16);
  EXPECT_EQ(Result("y = any(x[i], i)").dtype, Dtype::kBool);
}

TEST(Limits, HoldExactly) {
  EXPECT_TRUE(Checked("y = " + Repeat("(", 200) + "1" + Repeat(")", 200)).ok());
  EXPECT_THAT(Error("y = " + Repeat("(", 201) + "1" + Repeat(")", 201)), HasSubstr("200 deep"));
  EXPECT_THAT(Error("y = " + Repeat("-", 100000) + "1"), HasSubstr("200 deep"));
  EXPECT_THAT(Error("y = " + Repeat("2**", 100000) + "1"), HasSubstr("200 deep"));
  EXPECT_TRUE(Checked("y = count" + Repeat("+1", 4096)).ok());
  EXPECT_THAT(Error("y = count" + Repeat("+1", 4097)), HasSubstr("4096 distinct"));
  EXPECT_TRUE(Checked(Repeat("x[i] = 1\n", 4096)).ok());
  EXPECT_THAT(Error(Repeat("x[i] = 1\n", 100001)), HasSubstr("100000 statements"));
  EXPECT_THAT(Error("y = 1" + Repeat(" ", 12 << 20)), HasSubstr("12 MiB"));

  std::string axes;
  for (int i = 0; i < 32; ++i) absl::StrAppend(&axes, ", i", i, "=1");
  EXPECT_TRUE(Checked("y = sum(1" + axes + ")").ok());
  EXPECT_THAT(Error("y[j:1] = sum(1" + axes + ")"), HasSubstr("32 axes"));
}

TEST(Limits, CountADefinitionOnceHoweverOftenItIsUsed) {
  std::string text = "d0 = x[i]\n";
  for (int i = 1; i < 4000; ++i) absl::StrAppend(&text, "d", i, " = d", i - 1, " * d", i - 1, "\n");
  EXPECT_TRUE(Checked(text + "y[i] = d3999").ok());
}

}  // namespace
}  // namespace tilepool
