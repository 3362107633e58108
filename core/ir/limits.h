// The limits of the formula language. docs/formulas.md lists them for users.

#ifndef CORE_IR_LIMITS_H_
#define CORE_IR_LIMITS_H_

namespace tilepool {

inline constexpr int kMostTextBytes = 12 << 20;
inline constexpr int kMostStatements = 100'000;
inline constexpr int kMostNesting = 200;

// In one statement.
inline constexpr int kMostAxes = 32;
inline constexpr int kMostOperations = 4096;

// That putting definitions in place may add to all statements together. It bounds the memory that a
// short text can make a plan take.
inline constexpr int kMostRepeatedOperations = 1 << 20;

}  // namespace tilepool

#endif  // CORE_IR_LIMITS_H_
