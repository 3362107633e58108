#include "server/rpc/decode.h"

#include "server/messages/enums.h"
#include "server/messages/partitioning.h"
#include "server/rpc/test_call.h"

namespace tilepool {
namespace {

TEST(DecodeTest, EveryDtypeKeepsItsName) {
  for (int number = v1::Dtype_MIN + 1; number <= v1::Dtype_MAX; ++number) {
    const auto wire = static_cast<v1::Dtype>(number);
    const Dtype dtype = kDtypes.Decode(wire).value();
    EXPECT_THAT(v1::Dtype_Name(wire), testing::StrCaseEq("dtype_" + std::string(NameOf(dtype))));
    EXPECT_EQ(kDtypes.Encode(dtype), wire);
  }
}

TEST(DecodeTest, APartitioningSurvivesTheRoundTrip) {
  const auto sent = Parse<v1::Partitioning>(R"(
      levels { takers: TAKERS_CUBES edges { axis: "m" size: 8 } across { axis: "k" size: 2 }
               shared_by: 0 swizzle: 4 reversed: "m" }
      levels { takers: TAKERS_WALK stages: 3 delivery: DELIVERY_TMA fillers: 1 }
      levels { takers: TAKERS_PLANES } levels { takers: TAKERS_UNITS } grid: 0 leaf: LEAF_WGMMA)");
  v1::Partitioning returned;
  EncodeCuts(DecodeCuts(sent).value(), returned);
  EXPECT_EQ(returned.SerializeAsString(), sent.SerializeAsString());
}

TEST(DecodeTest, WhatTheModelCannotExpressIsRefused) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"(inputs { name: "x" })", "input x: it has no value"},
           {R"(inputs { name: "x" array {} })", "input x: the dtype is not specified"},
           {"inputs { array { dtype: 99 } }", "unknown value 99"},
           {"inputs { array { dtype: DTYPE_U8 shape: -1 } }", "negative"},
           {"partitioning { levels {} }", "who takes"},
           {"partitioning { levels { takers: TAKERS_WALK delivery: -1 } }", "delivery"},
           {R"(partitionings { key: "y" value { leaf: 4 } })", "leaf"},
       }) {
    EXPECT_THAT(DecodeComputation(Parse<v1::Computation>(text)), IsInvalid(cause));
  }
}

}  // namespace
}  // namespace tilepool
