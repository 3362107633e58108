// Shows the program IR much as a formula, for people to read.
#ifndef CORE_IR_PRINT_H_
#define CORE_IR_PRINT_H_

#include <string>

#include "core/ir/program.h"

namespace tilepool {

// A line for each assignment. A subexpression that is used twice gets a line and a name, such as
// %1.
std::string ToString(const ProgramIr& program);

}  // namespace tilepool

#endif  // CORE_IR_PRINT_H_
