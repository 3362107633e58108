#include <filesystem>
#include <fstream>
#include <sstream>

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"

namespace tilepool {
namespace {

// The targets check themselves. A corpus that was all refused would show little.
void Replay(const char* folder, bool (*target)(std::string_view)) {
  int accepted = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::ifstream file(entry.path(), std::ios::binary);
    accepted += target((std::ostringstream() << file.rdbuf()).str()) ? 1 : 0;
  }
  EXPECT_GE(accepted, 10);
}

TEST(CorpusTest, Formulas) { Replay("tests/fuzz/corpus/formula", FuzzFormula); }

TEST(CorpusTest, Requests) { Replay("tests/fuzz/corpus/request", FuzzRequest); }

}  // namespace
}  // namespace tilepool
