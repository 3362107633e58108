// libFuzzer's way in. The build sets FUZZ_TARGET.

#include <cstddef>
#include <cstdint>

#include "absl/log/globals.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  absl::SetMinLogLevel(
      absl::LogSeverityAtLeast::kFatal);  // Protobuf logs all text that is not UTF-8.
  tilepool::FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
