#include "server/tensors/tensor_store.h"

#include "server/tensors/new_handles.h"
#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

auto IsMissing(const std::string& text) { return Fails(absl::StatusCode::kNotFound, text); }

class TensorStoreTest : public PoolTest {
 protected:
  std::string Add(std::string_view session = "") {
    return store_.Add(Make(Dtype::kU8, {10}), session).value();
  }

  std::string Named(int64_t bytes, std::string_view session, std::string_view name = "w") {
    return AddNamed(team_, Make(Dtype::kU8, {bytes}), session, name).value();
  }

  std::string Get(std::string_view name) {
    const Names::Named named = team_.names().Get(name).value();
    return store_.Add(Resident(named), "", named->version()).value();
  }

  TensorStore& store_ = team_.tensors();
};

TEST_F(TensorStoreTest, AMissingHandleSaysWhatBecameOfIt) {
  const std::string handle = Add();
  EXPECT_THAT(TensorStore(team_.names()).Find(handle), IsMissing("lost in a restart"));
  EXPECT_THAT(store_.Find("nonsense"), IsMissing("never existed"));
  EXPECT_OK(store_.Free(handle));
  EXPECT_OK(store_.Free(handle));
  EXPECT_THAT(store_.Find(handle), IsMissing("was freed"));
}

TEST_F(TensorStoreTest, BytesOutliveTheirHandleWhileInUse) {
  const std::string handle = Add();
  Tensor in_use = store_.Load(handle, Wanted).value();
  EXPECT_OK(store_.Free(handle));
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

TEST_F(TensorStoreTest, ANameOutlivesItsSessionAndGoesOnlyWithItsOwnTensor) {
  const std::string session = store_.OpenSession();
  Named(10, session);
  store_.CloseSession(session);
  const std::string old = Get("w");
  const std::string replacement = Named(20, "");
  EXPECT_EQ(memory_used(), 30);
  EXPECT_OK(store_.Free(old));
  store_.Drop(replacement);
  EXPECT_EQ(memory_used(), 20);
  EXPECT_OK(store_.Free(Get("w")));
  EXPECT_THAT(team_.names().Get("w"), IsMissing("no tensor named \"w\""));
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(TensorStoreTest, AHandleFindsAndFreesItsNamedTensorAfterItsSession) {
  const std::string session = store_.OpenSession();
  const std::string replaced = Named(10, session);
  const std::string current = Named(20, session);
  store_.CloseSession(session);
  EXPECT_THAT(store_.Find(replaced), IsMissing("was freed"));
  EXPECT_OK(store_.Free(replaced));
  EXPECT_THAT(store_.Find(current).value().type().layout.shape(), testing::ElementsAre(20));
  EXPECT_OK(store_.Free(current));
  EXPECT_THAT(store_.Find(current), IsMissing("was freed"));
  EXPECT_EQ(team_.names().count(), 0);
}

TEST_F(TensorStoreTest, ASessionIsLostOnlyWhileNoCallHoldsIt) {
  const std::string session = store_.OpenSession();
  const std::string handle = Add(session);
  EXPECT_EQ(store_.OpenSession(session), session);
  store_.ReleaseSession(session);
  EXPECT_TRUE(store_.LostSessions().empty());
  store_.ReleaseSession(session);
  const TensorStore::LostSession lost = store_.LostSessions().at(0);
  EXPECT_EQ(store_.OpenSession(session), session);
  store_.EndLostSession(lost, "it is too late");
  EXPECT_OK(store_.Find(handle));
  store_.CloseSession(session);
  EXPECT_NE(store_.OpenSession(session), session);
}

TEST_F(TensorStoreTest, OnlyTheSameTeamsLeasedSessionsAreAdopted) {
  TensorStore replica(team_.names(), team_.name());
  TensorStore stranger(team_.names(), "another");
  const std::string leased = replica.OpenSession("", /*is_leased=*/true);
  const std::string handle = Add(leased);
  EXPECT_EQ(store_.LostSessions().size(), 1);
  EXPECT_EQ(store_.OpenSession(leased, /*is_leased=*/true), leased);
  store_.CloseSession(leased);
  EXPECT_THAT(store_.Find(handle), IsMissing("was freed"));
  EXPECT_THAT(store_.CheckAdd(replica.OpenSession()), IsMissing("restart"));
  EXPECT_THAT(stranger.CheckAdd(leased), IsMissing("team's"));
}

TEST_F(TensorStoreTest, LostSessionsAreBoundedAndEmptyOnesGoFirst) {
  const std::string oldest = store_.OpenSession();
  const std::string handle = Add(oldest);
  store_.ReleaseSession(oldest);
  for (size_t i = 0; i < TensorStore::kMostSessions + 9; ++i) {
    store_.ReleaseSession(store_.OpenSession());
  }
  EXPECT_EQ(store_.LostSessions().size(), TensorStore::kMostSessions);
  EXPECT_OK(store_.Find(handle));
}

TEST_F(TensorStoreTest, AnAbandonedRequestKeepsNothingWheneverItArrives) {
  const std::string session = store_.OpenSession();
  const auto add = [&](RequestNumber request) {
    return store_.Add(Make(Dtype::kU8, {10}), session, "", request);
  };
  const std::string unnumbered = add(0).value();
  const std::string wanted = add(1).value();
  ASSERT_OK(add(2));
  ASSERT_OK(add(2));
  NewHandles under_way(store_, session, 3);
  EXPECT_OK(under_way.CheckWanted());
  store_.Abandon(session, 0);
  const RequestNumber last = 2 * Session::kRememberedAbandonments;
  for (RequestNumber request = 2; request <= last; ++request) store_.Abandon(session, request);

  const auto is_abandoned = Fails(absl::StatusCode::kCancelled, "abandoned");
  EXPECT_THAT(under_way.CheckWanted(), is_abandoned);
  EXPECT_THAT(under_way.Add(Make(Dtype::kU8, {10})), is_abandoned);
  EXPECT_THAT(NewHandles(store_, session, last).CheckWanted(), is_abandoned);
  EXPECT_THAT(add(last), is_abandoned);
  EXPECT_OK(store_.Find(unnumbered));
  EXPECT_OK(store_.Find(wanted));
  EXPECT_EQ(memory_used(), 20);
}

TEST_F(TensorStoreTest, NamesAndHandlesHaveLimits) {
  const Tensor tensor = Make(Dtype::kU8, {1});
  EXPECT_OK(team_.names().Check(std::string(256, 'x')));
  EXPECT_THAT(team_.names().Check(std::string(257, 'x')), IsInvalid("257 bytes"));
  EXPECT_THAT(team_.names().Check("a\nb"), IsInvalid("control character"));
  const auto is_full = [](const std::string& text) {
    return Fails(absl::StatusCode::kResourceExhausted, text);
  };
  for (size_t i = 0; i < Names::kMostNames; ++i) {
    ASSERT_TRUE(AddNamed(team_, tensor, "", std::to_string(i)).ok());
  }
  EXPECT_THAT(AddNamed(team_, tensor, "", "more"), is_full("65536 names"));
  EXPECT_OK(AddNamed(team_, tensor, "", "7"));
  while (store_.Add(tensor, "").ok()) {
  }
  EXPECT_EQ(store_.handle_count(), TensorStore::kMostHandles);
  EXPECT_THAT(store_.Add(tensor, ""), is_full("262144 tensors"));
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
