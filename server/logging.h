// The server's log: one line for each event, on standard error.

#ifndef SERVER_LOGGING_H_
#define SERVER_LOGGING_H_

#include <cstdint>
#include <memory>

#include "spdlog/formatter.h"

namespace tilepool {

enum class LogFormat : uint8_t { kText, kJson };

std::unique_ptr<spdlog::formatter> MakeLogFormatter(LogFormat format);

// Sets up spdlog's default logger, and sends gRPC's and Abseil's messages there too. Call it once.
void StartLogging(LogFormat format);

}  // namespace tilepool

#endif  // SERVER_LOGGING_H_
