#include "server/rpc/fields.h"

#include <string>

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/resources/overload.h"
#include "server/rpc/test_call.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {
namespace {

absl::StatusOr<Reservation> Reserve(const std::string& bytes, Budget& budget) {
  google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()), 7);
  return ReserveFields(stream, *v1::RunRequest::descriptor(), budget);
}

TEST(FieldsTest, CountsAtEveryDepthButNotInsideData) {
  const auto request = Parse<v1::RunRequest>(R"(free: "h" computation { inputs {
      name: "x" array { shape: [1, 1, 1, 1, 1, 1, 1, 1] data: "\x08\x01\x08\x01" } } })");
  Budget budget(15);
  const absl::StatusOr<Reservation> held = Reserve(request.SerializeAsString(), budget);
  EXPECT_EQ(budget.used(), 8);
  EXPECT_TRUE(IsOverloaded(Reserve(request.SerializeAsString(), budget).status()));
}

TEST(FieldsTest, RefusesTooManyAndWhatIsMalformed) {
  Budget budget(kMostFieldsInMessage);
  std::string empty_handles;
  for (int i = 0; i < kMostFieldsInMessage; ++i) empty_handles.append("\x12\x00", 2);
  EXPECT_OK(Reserve(empty_handles, budget));
  EXPECT_THAT(Reserve(empty_handles + "\x12\x01h", budget), IsInvalid("524288 fields"));
  for (const std::string bytes : {"\x12\x05h", "\x1b\x1c", "\x0a\x01\x80"}) {
    EXPECT_THAT(Reserve(bytes, budget), IsInvalid("no RunRequest"));
  }
}

}  // namespace
}  // namespace tilepool
