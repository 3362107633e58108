#include "tests/gpusim/finding.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <utility>

namespace gpusim {
namespace {

[[gnu::format(printf, 1, 0)]] std::string FormatList(const char* format, va_list arguments) {
  std::array<char, 1024> text;
  std::vsnprintf(text.data(), text.size(), format, arguments);
  return text.data();
}

}  // namespace

std::string Format(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = FormatList(format, arguments);
  va_end(arguments);
  return text;
}

void Fail(CUresult result, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = FormatList(format, arguments);
  va_end(arguments);
  throw Finding{result, std::move(text)};
}

void Fail(int lane, CUresult result, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = FormatList(format, arguments);
  va_end(arguments);
  throw Finding{result, std::move(text), lane};
}

void Refuse(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = FormatList(format, arguments);
  va_end(arguments);
  throw Finding{CUDA_ERROR_INVALID_PTX, std::move(text)};
}

void Print(const Finding& finding) {
  std::fprintf(stderr, "gpusim: %s\n", finding.message.c_str());
}

void AppendLine(const std::string& path, const std::string& line) {
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (!file) Fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot append to %s", path.c_str());
  std::setvbuf(file, nullptr, _IONBF, 0);
  std::fwrite((line + "\n").data(), 1, line.size() + 1, file);
  std::fclose(file);
}

}  // namespace gpusim
