#include "server/logging.h"

#include <string>
#include <string_view>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/str_format.h"
#include "spdlog/pattern_formatter.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

// The message, escaped for a JSON string.
class EscapedMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm&,
              spdlog::memory_buf_t& line) override {
    for (const char character : message.payload) {
      if (character == '"' || character == '\\') line.push_back('\\');
      if (static_cast<unsigned char>(character) < ' ') {
        line.append(absl::StrFormat("\\u%04x", character));
      } else {
        line.push_back(character);
      }
    }
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<EscapedMessage>();
  }
};

class AbseilSink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    const bool is_error = entry.log_severity() >= absl::LogSeverity::kError;
    spdlog::log(is_error ? spdlog::level::err : spdlog::level::warn, "{}:{}: {}",
                entry.source_basename(), entry.source_line(), entry.text_message());
  }
};

}  // namespace

std::unique_ptr<spdlog::formatter> MakeLogFormatter(LogFormat format) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<EscapedMessage>('*').set_pattern(
      format == LogFormat::kJson
          ? R"({"time": "%Y-%m-%dT%H:%M:%S.%eZ", "level": "%l", "message": "%*"})"
          : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v");
  return formatter;
}

void StartLogging(LogFormat format) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("tilepool"));
  spdlog::set_formatter(MakeLogFormatter(format));

  static auto* const sink = new AbseilSink;
  absl::InitializeLog();
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::AddLogSink(sink);
}

}  // namespace tilepool
