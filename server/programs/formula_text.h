// A formula's text, with the key that it is cached under.
#ifndef SERVER_PROGRAMS_FORMULA_TEXT_H_
#define SERVER_PROGRAMS_FORMULA_TEXT_H_

#include <concepts>
#include <string>
#include <string_view>

#include "kernels/jit/digest.h"

namespace tilepool {

// A long text is keyed by its digest, so that a copy of this finds it in constant time. The text
// must outlive it.
class FormulaText {
 public:
  FormulaText() = default;
  template <std::convertible_to<std::string_view> Text>
  FormulaText(const Text& text) : text_(text) {  // NOLINT(google-explicit-constructor)
    constexpr size_t kLongestKey = 1024;
    // No text has this byte, as it is not UTF-8.
    if (text_.size() > kLongestKey) digest_ = '\xff' + DigestOf({text_});
  }

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::string_view key() const { return digest_.empty() ? text_ : digest_; }

 private:
  std::string_view text_;
  std::string digest_;
};

}  // namespace tilepool

#endif  // SERVER_PROGRAMS_FORMULA_TEXT_H_
