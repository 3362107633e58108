// Explains the faults of a YAML file that its author cannot see, or that came with pasted text.

#ifndef SERVER_YAML_HINTS_H_
#define SERVER_YAML_HINTS_H_

#include <optional>
#include <string>
#include <string_view>

namespace tilepool {

// For a file that has been refused: a sentence on its first line that is indented with a tab, has a
// space other than ASCII's outside a comment, or is a Markdown code fence.
std::optional<std::string> HintFor(std::string_view yaml);

}  // namespace tilepool

#endif  // SERVER_YAML_HINTS_H_
