#include "server/logging.h"

#include <string>

#include "gtest/gtest.h"
#include "spdlog/mdc.h"

namespace tilepool {
namespace {

std::string Format(LogFormat format, std::string_view text) {
  const spdlog::details::log_msg message(spdlog::log_clock::from_time_t(61), {}, "",
                                         spdlog::level::warn, text);
  spdlog::memory_buf_t line;
  MakeLogFormatter(format)->format(message, line);
  return {line.data(), line.size()};
}

TEST(LoggingTest, Text) {
  EXPECT_EQ(Format(LogFormat::kText, "hello"), "1970-01-01T00:01:01.000Z warning: hello\n");
}

TEST(LoggingTest, JsonIsEscapedOntoOneLine) {
  EXPECT_EQ(
      Format(LogFormat::kJson, "\"é\"\\\n"),
      R"({"time": "1970-01-01T00:01:01.000Z", "level": "warning", "message": "\"é\"\\\u000a"})"
      "\n");
}

TEST(LoggingTest, FieldsFollowTheMessageAndNoTextStartsALine) {
  spdlog::mdc::put("team", "red");
  EXPECT_TRUE(Format(LogFormat::kText, "a\nb").ends_with(" a\\u000ab team=red\n"));
  EXPECT_TRUE(Format(LogFormat::kJson, "a").ends_with("\"a\", \"team\": \"red\"}\n"));
  spdlog::mdc::clear();
}

}  // namespace
}  // namespace tilepool
