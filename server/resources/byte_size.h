// Amounts of memory, as people write them.

#ifndef SERVER_RESOURCES_BYTE_SIZE_H_
#define SERVER_RESOURCES_BYTE_SIZE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilepool {

// Reads "4096", "512MiB", "20 GB" or "1.5gib". Gives nothing for anything else, or past 2^62.
std::optional<int64_t> ParseBytes(std::string_view text);

// Such as "100 bytes" or "1.5 KiB (1536 bytes)".
std::string DescribeBytes(int64_t bytes);

}  // namespace tilepool

#endif  // SERVER_RESOURCES_BYTE_SIZE_H_
