#include "server/tensors/transfer.h"

#include <algorithm>
#include <random>

#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

constexpr std::array kOneDtypePerWidth = {Dtype::kU2,  Dtype::kI4,  Dtype::kF8e5m2,
                                          Dtype::kF16, Dtype::kF32, Dtype::kF64};

// The slow reference: gathers `box` from the bytes of a storage, a bit at a time.
std::string Gather(std::string_view storage, const TensorType& type, const Box& box) {
  const int bits = BitsOf(type.dtype);
  std::string packed(BytesOf(type.dtype, box.ElementCount()), '\0');
  for (int64_t index = 0; index < box.ElementCount(); ++index) {
    Sizes coordinates = box.origin;
    int64_t rest = index;
    for (size_t d = box.shape.size(); d-- > 0; rest /= box.shape[d]) {
      coordinates[d] += rest % box.shape[d];
    }
    int64_t from = type.layout.PositionOf(coordinates) * bits;
    for (int64_t to = index * bits; to < (index + 1) * bits; ++to, ++from) {
      const int bit = (storage[from / 8] >> (from % 8)) & 1;
      packed[to / 8] = static_cast<char>(packed[to / 8] | (bit << (to % 8)));
    }
  }
  return packed;
}

// Another tensor's memory, as if it were across a bus.
class RemoteMemory final : public Memory {
 public:
  RemoteMemory(std::shared_ptr<Storage> storage, int& trips)
      : storage_(std::move(storage)), memory_(*storage_->memory), trips_(trips) {}

  [[nodiscard]] int64_t size() const override { return memory_.size(); }
  [[nodiscard]] uintptr_t address() const override { return memory_.address(); }
  [[nodiscard]] bool is_remote() const override { return true; }

  absl::Status Write(int64_t offset, absl::Span<const std::byte> bytes) override {
    return Scatter({{offset, std::ssize(bytes)}}, bytes.data());
  }
  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const override {
    return Gather({{offset, std::ssize(bytes)}}, bytes.data());
  }
  absl::Status Zero(int64_t offset, int64_t count) override { return memory_.Zero(offset, count); }

  absl::Status Scatter(absl::Span<const ByteRange> ranges, const std::byte* bytes) override {
    ++trips_;
    return memory_.Scatter(ranges, bytes);
  }
  absl::Status Gather(absl::Span<const ByteRange> ranges, std::byte* bytes) const override {
    ++trips_;
    return memory_.Gather(ranges, bytes);
  }

 private:
  std::shared_ptr<Storage> storage_;
  Memory& memory_;
  int& trips_;
};

class TransferTest : public PoolTest {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  // Random elements, with zeros in the spare bits.
  std::string Elements(Dtype dtype, int64_t count) {
    std::string bytes(BytesOf(dtype, count), '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random_()); });
    if (const int64_t used = count * BitsOf(dtype) % 8; used != 0) {
      bytes.back() = static_cast<char>(bytes.back() & ((1 << used) - 1));
    }
    return bytes;
  }

  Sizes Shape() {
    Sizes shape(Between(0, 3));
    for (int64_t& size : shape) size = Between(0, 9);
    return shape;
  }

  std::vector<Sizes> Tiles(size_t rank) {
    std::vector<Sizes> tiles(Between(0, 2));
    Sizes edges(rank, 1);
    for (size_t level = tiles.size(); level-- > 0;) {
      for (int64_t& edge : edges) edge *= Between(1, 4);
      tiles[level] = edges;
    }
    return tiles;
  }

  Tensor Remote(Tensor tensor) {
    tensor.storage =
        std::make_shared<Storage>(allotment(), allotment().Reserve(0, "nothing").value(),
                                  std::make_unique<RemoteMemory>(tensor.storage, trips_));
    return tensor;
  }

  // Checks the whole tensor, and a random box of it, against the reference.
  void ExpectReadsLikeTheReference(const Tensor& tensor, std::string_view storage) {
    Box box = Box::Whole(tensor.type.layout);
    EXPECT_EQ(Read(tensor), Gather(storage, tensor.type, box));
    for (size_t d = 0; d < box.shape.size(); ++d) {
      box.origin[d] = Between(0, box.shape[d] / 2);
      box.shape[d] -= box.origin[d] + Between(0, box.shape[d] / 3);
    }
    std::string bytes = "left from an earlier read";
    EXPECT_OK(ReadBox(tensor, box, bytes, Wanted));
    EXPECT_EQ(bytes, Gather(storage, tensor.type, box));
    EXPECT_OK(ReadBox(Remote(tensor), box, bytes, Wanted));
    EXPECT_EQ(bytes, Gather(storage, tensor.type, box));
  }

  int trips_ = 0;

 private:
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
};

TEST_F(TransferTest, RemoteMemoryTakesFewTrips) {
  constexpr int64_t kRows = 40000;  // A column has more pages than one mirror holds.
  constexpr int64_t kColumns = 300;
  const Tensor tensor = Put(Dtype::kU8, {kRows, kColumns}, Elements(Dtype::kU8, kRows * kColumns));
  const Tensor view =
      MakeView(tensor, {.shape = {3, kRows}, .strides = {-130, kColumns}, .offset = 299}).value();
  EXPECT_TRUE(Read(Remote(view)) == Read(view));
  EXPECT_LE(std::exchange(trips_, 0), 4);

  const std::string data = Elements(Dtype::kU4, int64_t{301} * 303);
  const Tensor tiled = Make(Dtype::kU4, {301, 303}, {{32, 32}, {4, 2}});
  const Tensor remote = Remote(tiled);
  ASSERT_OK(TensorWriter(remote, "x").Append(data, Wanted));
  EXPECT_EQ(trips_, 2);
  EXPECT_TRUE(Read(tiled) == data);
}

TEST_F(TransferTest, TiledTensorsSurviveUploadsCutAnywhere) {
  for (int round = 0; round < 1200; ++round) {
    const Dtype dtype = kOneDtypePerWidth[round % kOneDtypePerWidth.size()];
    const Sizes shape = Shape();
    const Tensor tensor = Make(dtype, shape, Tiles(shape.size()));
    const std::string data = Elements(dtype, tensor.type.layout.ElementCount());
    const Tensor target = Between(0, 1) == 0 ? tensor : Remote(tensor);
    TensorWriter writer(target, "x");
    for (size_t done = 0; done < data.size();) {
      const std::string piece = data.substr(done, Between(0, 20));
      ASSERT_OK(writer.Append(piece, Wanted));
      done += piece.size();
    }
    ASSERT_OK(writer.Finish());
    ASSERT_EQ(Read(tensor), data) << "round " << round;
    const ViewDescription raw{.shape = {StorageBytesOf(tensor.type)}, .dtype = Dtype::kU8};
    ExpectReadsLikeTheReference(tensor, Read(MakeView(tensor, raw).value()));
  }
}

TEST_F(TransferTest, StridedViewsReadLikeTheReference) {
  constexpr int64_t kCount = 1 << 16;
  for (const Dtype dtype : kOneDtypePerWidth) {
    const std::string storage = Elements(dtype, kCount);
    const Tensor base = Put(dtype, {kCount}, storage);
    for (int round = 0; round < 300; ++round) {
      ViewDescription view{.shape = Shape(), .offset = (kCount / 2) + Between(0, 7)};
      const int64_t widest = round % 3 == 0 ? 1200 : 4;
      while (view.strides.size() < view.shape.size())
        view.strides.push_back(Between(-widest, widest));
      ExpectReadsLikeTheReference(MakeView(base, view).value(), storage);
    }
    const ViewDescription long_run{.shape = {kCount - 1}, .strides = {-1}, .offset = kCount - 2};
    ExpectReadsLikeTheReference(MakeView(base, long_run).value(), storage);
  }
}

TEST_F(TransferTest, ACopyOfManyChunksKeepsEveryBit) {
  const std::string data = Elements(Dtype::kI4, int64_t{2051} * 2049);
  const Tensor source = Put(Dtype::kI4, {2051, 2049}, data);
  const Tensor tiled = team_.Copy(source, allotment(), {{64, 64}}, Wanted).value();
  EXPECT_TRUE(Read(team_.Copy(tiled, allotment(), {}, Wanted).value()) == data);
  EXPECT_THAT(team_.Copy(source, allotment(), {}, Unwanted), Fails(absl::StatusCode::kCancelled));
}

TEST_F(TransferTest, AllButPlainBytesWaitForTheDevice) {
  const std::string data = Elements(Dtype::kU8, 1 << 17);
  const Tensor plain = Put(Dtype::kU8, {256, 512}, data);
  const Tensor tiled = Make(Dtype::kU8, {256, 512}, {{8, 8}});
  const Tensor strided = MakeView(plain, {.shape = {4}, .strides = {2}}).value();
  const TensorType padded{.dtype = Dtype::kU8, .layout = Layout::Tiled({3}, {{8}}).value()};
  std::string bytes;
  int checks = 0;
  const auto until_it_waits = [&] { return ++checks % 2 == 1 ? Wanted() : Unwanted(); };
  const auto while_holding = [&](int64_t, int64_t) {
    EXPECT_EQ(CopyElements(plain, Make(Dtype::kU8, {256, 512}), until_it_waits), Unwanted());
    EXPECT_EQ(ReadBox(strided, Box::Whole(strided.type.layout), bytes, until_it_waits), Unwanted());
    EXPECT_EQ(TensorWriter(tiled, "x").Append(data, until_it_waits), Unwanted());
    EXPECT_EQ(MakeTensor(allotment(), padded, until_it_waits).status(), Unwanted());
    EXPECT_OK(TensorWriter(plain, "x").Append(data, Unwanted));
    return ReadBox(plain, Box::Whole(plain.type.layout), bytes, Unwanted);
  };
  EXPECT_OK(allotment().account().TransferInTurns(1, 1, while_holding, Wanted));
  EXPECT_TRUE(bytes == data);
}

TEST_F(TransferTest, DataOfTheWrongSizeIsRefused) {
  const Tensor tensor = Make(Dtype::kF32, {2});
  TensorWriter writer(tensor, "x");
  ASSERT_OK(writer.Append("1234567", Wanted));
  EXPECT_THAT(writer.Finish(), IsInvalid("x is f32 of shape [2], which takes 8 bytes"));
  EXPECT_THAT(writer.Append("89", Wanted), IsInvalid("at least 9"));
}

TEST(SplitBoxTest, PartsAreSmallDisjointAndCoverTheBox) {
  for (const int64_t most : {1, 3, 5, 19, 60}) {
    std::vector<int> visits(60);
    const Layout layout = Layout::Dense({3, 4, 5}).value();
    EXPECT_OK(SplitBox(Box::Whole(layout), most, [&](const Box& part) {
      EXPECT_LE(part.ElementCount(), most);
      for (RunCursor cursor(layout, part); cursor.remaining() > 0;)
        ++visits.at(cursor.Next(1).position);
      return absl::OkStatus();
    }));
    EXPECT_THAT(visits, testing::Each(1));
  }
}

}  // namespace
}  // namespace tilepool
