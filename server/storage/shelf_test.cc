#include "server/storage/shelf.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "server/storage/data_dir.h"
#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

class ShelfTest : public testing::Test {
 protected:
  static Description Describe(const std::string& name) {
    return {.name = name, .type = {.dtype = Dtype::kU8, .layout = Layout::Dense({3}).value()}};
  }

  std::shared_ptr<StoredFile> Write(const std::string& name, std::string_view bytes) {
    Draft draft = shelf_->Begin(Describe(name), std::string(16, 'a'), 0).value();
    EXPECT_OK(draft.writer.Append(absl::Cord(bytes)));
    EXPECT_OK(draft.writer.Finish());
    return draft.file;
  }

  // What a server that started now would find, as "name=bytes".
  std::set<std::string> Recovered() {
    std::set<std::string> found;
    const std::unique_ptr<Shelf> shelf = folder_->OpenShelf("red").value();
    const Shelf::Files files = shelf->Recover().value();
    for (const std::shared_ptr<StoredFile>& file : files) {
      const TensorFileReader reader = file->Open().value();
      std::string text = reader.description().name + (file->is_unsaved() ? "~" : "=");
      EXPECT_OK(reader.Read([&](std::string_view bytes) {
        text += bytes;
        return absl::OkStatus();
      }));
      found.insert(text);
    }
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path_ / "team-red"), {}),
              std::ssize(found));
    return found;
  }

  const std::filesystem::path path_ = std::filesystem::path(testing::TempDir()) /
                                      testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::unique_ptr<DataDir> folder_ = DataDir::Open(path_).value();
  const std::unique_ptr<Shelf> shelf_ = folder_->OpenShelf("red").value();
};

TEST_F(ShelfTest, ACrashLeavesTheLatestPublishedFileOfEachName) {
  const Shelf::Files old = {Write("a", "old"), Write("b", "old")};
  ASSERT_OK(shelf_->Publish(old));
  ASSERT_OK(shelf_->Publish({Write("a", "new")}));
  ASSERT_OK(shelf_->MarkUnsaved({old[1]}, true));
  const std::shared_ptr<StoredFile> draft = Write("b", "new");
  EXPECT_THAT(Recovered(), testing::ElementsAre("a=new", "b~old"));
}

TEST_F(ShelfTest, ACrashInTheMiddleOfAStepUndoesIt) {
  ASSERT_OK(shelf_->Publish({Write("a", "old"), Write("b", "old")}));
  const std::shared_ptr<StoredFile> first = Write("a", "new");
  ASSERT_OK(shelf_->Publish({first}));
  const uint64_t sequence =
      FileName::Parse(std::filesystem::path(first->path()).filename().native())
          .value_or(FileName())
          .sequence;
  std::ofstream(path_ / "team-red" / UndoName{.first = sequence, .last = sequence + 1}.ToString())
      .flush();
  EXPECT_THAT(Recovered(), testing::ElementsAre("a=old", "b=old"));
}

TEST_F(ShelfTest, AFileCountsTowardsTheQuotaUntilItIsDeleted) {
  const int64_t bytes = FileBytesOf(Describe("a"));
  shelf_->set_quota(bytes);
  std::shared_ptr<StoredFile> file = Write("a", "one");
  ASSERT_OK(shelf_->Publish({file}));
  EXPECT_EQ(std::filesystem::file_size(file->path()), bytes);
  EXPECT_OK(shelf_->Begin(Describe("a"), file->version(), bytes));
  ASSERT_OK(shelf_->Withdraw(*file, true));
  EXPECT_OK(file->Open());
  EXPECT_THAT(shelf_->Begin(Describe("b"), file->version(), 0),
              Fails(absl::StatusCode::kResourceExhausted, "quota"));
  file.reset();
  EXPECT_EQ(shelf_->used(), 0);
  EXPECT_THAT(Recovered(), testing::IsEmpty());
}

TEST(HeaderTest, AnyChangedByteIsNoticed) {
  const Description description{
      .name = R"("header_xxh3":"é)",
      .type = {.dtype = Dtype::kI4, .layout = Layout::Tiled({5, 9}, {{2, 4}}).value()}};
  const std::string text = EncodeHeader({.description = description}).substr(kLengthBytes);
  EXPECT_EQ(DecodeHeader(text).value().description.type.layout, description.type.layout);
  for (size_t place = 0; place < text.size(); ++place) {
    std::string damaged = text;
    damaged[place] ^= 1;
    EXPECT_THAT(DecodeHeader(damaged), Fails(absl::StatusCode::kDataLoss));
    EXPECT_THAT(DecodeHeader(text.substr(0, place)), Fails(absl::StatusCode::kDataLoss));
  }
}

}  // namespace
}  // namespace tilepool
