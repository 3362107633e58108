#include "server/pool/tensor_store.h"

#include "server/pool/test_pool.h"

namespace tilepool {
namespace {

auto IsMissing(const std::string& text) { return Fails(absl::StatusCode::kNotFound, text); }

class TensorStoreTest : public PoolTest {
 protected:
  std::string Add(std::string_view session = "") {
    return store_.Add(Make(Dtype::kU8, {10}), session).value();
  }

  TensorStore store_;
};

TEST_F(TensorStoreTest, AMissingHandleSaysWhatBecameOfIt) {
  const std::string handle = Add();
  EXPECT_THAT(TensorStore().Find(handle), IsMissing("lost in a restart"));
  EXPECT_THAT(store_.Find("nonsense"), IsMissing("never existed"));
  store_.Free(handle);
  store_.Free(handle);
  EXPECT_THAT(store_.Find(handle), IsMissing("was freed"));
}

TEST_F(TensorStoreTest, BytesOutliveTheirHandleWhileInUse) {
  const std::string handle = Add();
  Tensor in_use = store_.Find(handle).value();
  store_.Free(handle);
  EXPECT_EQ(memory_used(), 10);
  in_use = Tensor();
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(TensorStoreTest, ASessionTakesOnlyItsOwnTensorsWithIt) {
  const std::string session = store_.OpenSession();
  const std::string owned = Add(session);
  const std::string of_another = Add(store_.OpenSession());
  const std::string unowned = Add();
  store_.CloseSession(session);
  EXPECT_THAT(store_.Find(owned), IsMissing("was freed"));
  EXPECT_OK(store_.Find(of_another));
  EXPECT_OK(store_.Find(unowned));
  EXPECT_THAT(store_.Add(Make(Dtype::kU8, {10}), session), IsMissing("has ended"));
  EXPECT_EQ(memory_used(), 20);
}

TEST_F(TensorStoreTest, NewHandlesLastOnlyIfTheirClientIsStillThere) {
  for (const bool is_wanted : {false, true}) {
    {
      NewHandles handles(store_, "");
      ASSERT_OK(handles.Add(Make(Dtype::kU8, {10})));
      EXPECT_EQ(handles.Commit(is_wanted ? Wanted : Unwanted).ok(), is_wanted);
    }
    EXPECT_EQ(memory_used(), is_wanted ? 10 : 0);
  }
}

}  // namespace
}  // namespace tilepool
