// What the fuzzers call. Each takes any bytes, and aborts if the server would misbehave on them.

#ifndef TESTS_FUZZ_TARGETS_H_
#define TESTS_FUZZ_TARGETS_H_

#include <cstdint>
#include <string_view>

#include "core/schedule/target.h"

namespace tilepool {

// One of a few CPUs and GPUs.
Target TargetNumber(uint8_t number);

// Parses, plans and emits. The first byte is a target's number, the rest of the first line is a
// request as RequestIn reads it, and then comes the formula. Returns whether there was a plan.
bool FuzzFormula(std::string_view data);

// Serves one call, on a device whose kernels do nothing. The first byte chooses the method and the
// target, and its messages follow, each after its length as a varint. The handles "0" and "1" stand
// for real ones. Returns whether the call succeeded.
bool FuzzRequest(std::string_view data);

}  // namespace tilepool

#endif  // TESTS_FUZZ_TARGETS_H_
