#include "server/logging.h"

#include <string>
#include <string_view>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "spdlog/mdc.h"
#include "spdlog/pattern_formatter.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

// Requests' text reaches the log, and must neither start a line nor steer a terminal.
void AppendEscaped(std::string_view text, LogFormat format, spdlog::memory_buf_t& line) {
  for (const char character : text) {
    if (format == LogFormat::kJson && (character == '"' || character == '\\')) line.push_back('\\');
    if (absl::ascii_iscntrl(character)) {
      line.append(absl::StrFormat("\\u%04x", character));
    } else {
      line.push_back(character);
    }
  }
}

// The message, then the fields that its thread has put in spdlog's mapped diagnostic context.
class MessageAndFields final : public spdlog::custom_flag_formatter {
 public:
  explicit MessageAndFields(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& message, const std::tm&,
              spdlog::memory_buf_t& line) override {
    AppendEscaped({message.payload.data(), message.payload.size()}, format_, line);
    for (const auto& [key, value] : spdlog::mdc::get_context()) {
      line.append(format_ == LogFormat::kJson ? absl::StrFormat(R"(", "%s": ")", key)
                                              : absl::StrFormat(" %s=", key));
      AppendEscaped(value, format_, line);
    }
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<MessageAndFields>(format_);
  }

 private:
  LogFormat format_;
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
  formatter->add_flag<MessageAndFields>('*', format)
      .set_pattern(format == LogFormat::kJson
                       ? R"({"time": "%Y-%m-%dT%H:%M:%S.%eZ", "level": "%l", "message": "%*"})"
                       : "%Y-%m-%dT%H:%M:%S.%eZ %l: %*");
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
