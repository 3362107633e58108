#include "tests/gpusim/machine/counts.h"

#include <algorithm>
#include <cinttypes>
#include <map>

#include "tests/gpusim/finding.h"

namespace gpusim {
namespace {

constexpr uint64_t kSectorBytes = 32;

// In the order of Category.
constexpr auto kCategoryNames = std::to_array<const char*>(
    {"move", "integer", "float", "convert", "compare", "control", "shuffle", "barrier", "parameter",
     "local", "global", "shared", "generic", "atomic", "copy", "tma", "matrix_move", "mma"});

// Gives the different values of address / unit, and returns how many there are.
int Distinct(const PerLane<uint64_t>& addresses, uint32_t lanes, uint64_t unit,
             PerLane<uint64_t>& values) {
  int count = 0;
  for (const int lane : Each(lanes)) {
    values[count] = addresses[lane] / unit;
    if (std::find(values.data(), &values[count], values[count]) == &values[count]) ++count;
  }
  return count;
}

std::string Json(const std::map<std::string, uint64_t>& counts) {
  std::string members;
  for (const auto& [name, count] : counts) {
    members += Format("%s\"%s\": %" PRIu64, members.empty() ? "" : ", ", name.c_str(), count);
  }
  return "{" + members + "}";
}

std::string Json(const Traffic& traffic) {
  return Json({{"sectors", traffic.sectors}, {"bytes", traffic.bytes}});
}

}  // namespace

void Traffic::Add(const PerLane<uint64_t>& addresses, uint32_t lanes, int size) {
  PerLane<uint64_t> values;
  sectors += Distinct(addresses, lanes, kSectorBytes, values);
  bytes += Distinct(addresses, lanes, 1, values) * size;
}

void Traffic::AddRange(uint64_t address, uint64_t size) {
  sectors += (address + size - 1) / kSectorBytes - address / kSectorBytes + 1;
  bytes += size;
}

// A pass serves 128 bytes: the whole warp's words, or a half's pairs, or a quarter's quadruples.
int BankConflicts(const PerLane<uint64_t>& addresses, uint32_t lanes, int size) {
  const int unit = std::max(size, 4);
  const int width = 128 / unit;
  int conflicts = 0;
  for (int first = 0; first < kLanes; first += width) {
    PerLane<uint64_t> units;
    const int count =
        Distinct(addresses, lanes & kAllLanes >> (kLanes - width) << first, unit, units);
    PerLane<int> demand = {};
    int passes = 1;
    for (int i = 0; i < count; ++i) passes = std::max(passes, ++demand[units[i] % width]);
    conflicts += passes - 1;
  }
  return conflicts;
}

std::string Counts::Describe(const Kernel& kernel) const {
  std::map<std::string, uint64_t> categories;
  std::map<std::string, uint64_t> opcodes;
  std::map<std::string, uint64_t> conflict_lines;
  uint64_t total = 0;
  uint64_t total_conflicts = 0;
  for (const char* name : kCategoryNames) categories[name] = 0;
  for (size_t i = 0; i < executions.size(); ++i) {
    const Instruction& instruction = kernel.instructions[i];
    if (executions[i] == 0) continue;
    total += executions[i];
    categories[kCategoryNames[static_cast<int>(instruction.category)]] += executions[i];
    opcodes[std::string(instruction.opcode)] += executions[i];
    total_conflicts += conflicts[i];
    if (conflicts[i]) conflict_lines[Format("%d", instruction.line)] += conflicts[i];
  }
  return Format(R"("instructions": %)" PRIu64 R"(, "mma": %)" PRIu64
                R"(, "multiply_adds": %)" PRIu64 R"(, "bank_conflicts": %)" PRIu64,
                total, categories["mma"], multiply_adds, total_conflicts) +
         R"(, "loads": )" + Json(loads) + R"(, "stores": )" + Json(stores) + R"(, "classes": )" +
         Json(categories) + R"(, "opcodes": )" + Json(opcodes) + R"(, "conflicts_by_line": )" +
         Json(conflict_lines);
}

}  // namespace gpusim
