// Error messages that a client can receive.

#ifndef SERVER_TELEMETRY_ERROR_TEXT_H_
#define SERVER_TELEMETRY_ERROR_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace tilepool {

// Half of gRPC's default limit on metadata, past which a client sees only that the limit was
// passed.
inline constexpr size_t kMostErrorBytes = 4096;

// `message`, less whole UTF-8 characters from its middle if it would take more than kMostErrorBytes
// once gRPC has percent-encoded it.
std::string FitErrorText(std::string_view message);

}  // namespace tilepool

#endif  // SERVER_TELEMETRY_ERROR_TEXT_H_
