#include "server/telemetry/error_text.h"

#include "absl/strings/str_cat.h"

namespace tilepool {
namespace {

constexpr std::string_view kEllipsis = " ... ";

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// How many bytes from `begin` on fit in `room` once encoded.
template <typename Iterator>
size_t CountFitting(const Iterator& begin, const Iterator& end, size_t room) {
  size_t count = 0;
  for (Iterator byte = begin; byte != end; ++byte, ++count) {
    const size_t cost = *byte >= ' ' && *byte <= '~' && *byte != '%' ? 1 : 3;
    if (cost > room) break;
    room -= cost;
  }
  return count;
}

}  // namespace

std::string FitErrorText(std::string_view message) {
  if (CountFitting(message.begin(), message.end(), kMostErrorBytes) == message.size()) {
    return std::string(message);
  }
  // The end is kept too: a long name in the middle often stands between the subject and the cause.
  constexpr size_t kHalf = (kMostErrorBytes - kEllipsis.size()) / 2;
  size_t head = CountFitting(message.begin(), message.end(), kHalf);
  size_t tail = message.size() - CountFitting(message.rbegin(), message.rend(), kHalf);
  while (head > 0 && IsContinuation(message[head])) --head;
  while (tail < message.size() && IsContinuation(message[tail])) ++tail;
  return absl::StrCat(message.substr(0, head), kEllipsis, message.substr(tail));
}

}  // namespace tilepool
