#include "server/telemetry/error_text.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(FitErrorTextTest, AMessageThatFitsIsUnchanged) {
  const std::string message(kMostErrorBytes, 'a');
  EXPECT_EQ(FitErrorText(message), message);
}

TEST(FitErrorTextTest, ALongMessageKeepsBothEndsAndWholeCharacters) {
  for (const std::string start : {"axis ", "axis a", "axis abcd"}) {
    std::string message = start;
    for (int i = 0; i < 1000; ++i) message += "語";
    const std::string fitted = FitErrorText(message + " is unknown");
    EXPECT_THAT(fitted, testing::MatchesRegex(start + "(語)+ \\.\\.\\. (語)+ is unknown"));
    EXPECT_LT(fitted.size(), (kMostErrorBytes / 3) + 30);
  }
}

}  // namespace
}  // namespace tilepool
