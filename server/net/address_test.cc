#include "server/net/address.h"

#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(AddressTest, OnlyLoopbackAndSocketsAreLocal) {
  for (const char* text : {"127.0.0.1:0", "127.8.9.1:80", "localhost:1", "[::1]:65535", "unix:a"}) {
    EXPECT_TRUE(Address::Parse(text).value().IsLocal()) << text;
  }
  for (const char* text : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.example.com:1"}) {
    EXPECT_FALSE(Address::Parse(text).value().IsLocal()) << text;
  }
}

TEST(AddressTest, ReadsBackAsWritten) {
  for (const char* text : {"127.0.0.1:50051", "[::1]:0", "unix:/run/tilepool"}) {
    EXPECT_EQ(Address::Parse(text).value().ToString(), text);
  }
  EXPECT_EQ(Address::Parse("unix:///run/tilepool").value().path, "/run/tilepool");
}

TEST(AddressTest, RefusesWhatIsIncomplete) {
  for (const char* text :
       {"", "50051", ":1", "host", "host:", "host:-1", "host:65536", "::1:5", "unix:"}) {
    EXPECT_FALSE(Address::Parse(text).ok()) << text;
  }
  EXPECT_FALSE(Address::Parse("unix:" + std::string(108, 'a')).ok());
}

}  // namespace
}  // namespace tilepool
