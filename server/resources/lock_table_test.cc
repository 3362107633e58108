#include "server/resources/lock_table.h"

#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tilepool {
namespace {

using Ticket = LockTable::Ticket;

LockTable::Claim Shared(LockTable::Lock& lock) { return {.lock = &lock, .exclusive = false}; }
LockTable::Claim Exclusive(LockTable::Lock& lock) { return {.lock = &lock, .exclusive = true}; }

bool Holds(const std::unique_ptr<Ticket>& ticket) {
  return ticket->Wait([] { return absl::CancelledError(); }).ok();
}

class LockTableTest : public testing::Test {
 protected:
  std::unique_ptr<Ticket> Queue(absl::Span<const LockTable::Claim> claims) {
    return std::make_unique<Ticket>(table_, claims);
  }

  LockTable table_;
  LockTable::Lock a_;
  LockTable::Lock b_;
};

TEST_F(LockTableTest, ReadersShareButDoNotOvertakeAWriter) {
  auto first = Queue({Shared(a_)});
  auto second = Queue({Shared(a_)});
  auto writer = Queue({Exclusive(a_)});
  const auto late = Queue({Shared(a_)});
  EXPECT_TRUE(Holds(first) && Holds(second));
  first.reset();
  EXPECT_FALSE(Holds(writer) || Holds(late));
  second.reset();
  EXPECT_TRUE(Holds(writer));
  EXPECT_FALSE(Holds(late));
  writer.reset();
  EXPECT_TRUE(Holds(late));
}

TEST_F(LockTableTest, AWriterThatGivesUpLetsLaterReadersIn) {
  const auto reader = Queue({Shared(a_)});
  auto writer = Queue({Exclusive(a_), Exclusive(b_)});
  const auto late = Queue({Shared(a_), Shared(b_)});
  EXPECT_FALSE(Holds(late));
  writer.reset();
  EXPECT_TRUE(Holds(late));
}

TEST_F(LockTableTest, ALockClaimedBothWaysIsExclusive) {
  const auto both = Queue({Shared(a_), Exclusive(a_), Shared(a_)});
  EXPECT_TRUE(Holds(both));
  EXPECT_FALSE(Holds(Queue({Shared(a_)})));
  EXPECT_TRUE(Holds(Queue({Exclusive(b_)})));
}

TEST_F(LockTableTest, OppositeOrdersNeitherDeadlockNorRace) {
  int count = 0;
  const auto work = [&](LockTable::Lock* first, LockTable::Lock* second) {
    for (int i = 0; i < 500; ++i) {
      Ticket ticket(table_, {Exclusive(*first), Shared(*second)});
      if (ticket.Wait([] { return absl::OkStatus(); }).ok()) ++count;
    }
  };
  {
    const std::jthread forward(work, &a_, &b_);
    const std::jthread backward(work, &b_, &a_);
  }
  EXPECT_EQ(count, 1000);
}

}  // namespace
}  // namespace tilepool
