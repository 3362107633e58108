// Reads the server's TLS files, and checks that they work.

#ifndef SERVER_RPC_TLS_FILES_H_
#define SERVER_RPC_TLS_FILES_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace tilepool {

struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path client_authority;  // Empty unless clients must have certificates.
};

// The text of each file.
struct TlsPem {
  std::string certificate;
  std::string key;
  std::string client_authority;
};

// Fails, naming the file and the cause, if one is cut off or out of date, or if a handshake with
// them fails. gRPC itself takes the first two silently, and tells of the last only in its own log.
absl::StatusOr<TlsPem> ReadTlsFiles(const TlsFiles& files);

}  // namespace tilepool

#endif  // SERVER_RPC_TLS_FILES_H_
