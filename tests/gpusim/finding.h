// How the simulator objects. A Finding unwinds to the driver call, which prints it.

#ifndef TESTS_GPUSIM_FINDING_H_
#define TESTS_GPUSIM_FINDING_H_

#include <cuda.h>

#include <string>

namespace gpusim {

struct Finding {
  CUresult result;
  std::string message;
  int lane = -1;  // At fault, if it is one in particular.
};

[[gnu::format(printf, 1, 2)]] std::string Format(const char* format, ...);

// Objects to what a driver call was given, or to what a whole warp did.
[[noreturn, gnu::format(printf, 2, 3)]] void Fail(CUresult result, const char* format, ...);

// Objects to what one lane did.
[[noreturn, gnu::format(printf, 3, 4)]] void Fail(int lane, CUresult result, const char* format,
                                                  ...);

// Objects to a module's text.
[[noreturn, gnu::format(printf, 1, 2)]] void Refuse(const char* format, ...);

// For what a card would get silently wrong: a race, say, or a read of what was never written.
inline constexpr CUresult kUndefined = CUDA_ERROR_LAUNCH_FAILED;

// Writes one line to standard error.
void Print(const Finding& finding);

// In one write, so that lines never mix.
void AppendLine(const std::string& path, const std::string& line);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_FINDING_H_
