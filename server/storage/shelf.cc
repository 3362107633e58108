#include "server/storage/shelf.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/resources/byte_size.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

using State = FileName::State;

constexpr int64_t kLargeFileBytes = 4 << 20;

absl::Status FolderError() {
  absl::Status status = absl::ErrnoToStatus(errno, "the server's --data_dir cannot be changed");
  if (absl::IsResourceExhausted(status)) return status;
  return absl::FailedPreconditionError(
      absl::StrCat(status.message(), ". Start the server with a --data_dir that it can write to"));
}

struct Listing {
  std::vector<FileName> files;  // The latest first.
  std::vector<UndoName> undos;
};

absl::StatusOr<Listing> ListingOf(const File& folder) {
  Listing listing;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder.path(), error), end; !error && next != end;
       next.increment(error)) {
    const std::string text = next->path().filename();
    if (std::optional<FileName> file = FileName::Parse(text)) listing.files.push_back(*file);
    if (const std::optional<UndoName> undo = UndoName::Parse(text)) listing.undos.push_back(*undo);
  }
  if (error) return absl::ErrnoToStatus(error.value(), "it cannot be listed");
  std::ranges::sort(listing.files, std::greater(), &FileName::sequence);
  return listing;
}

}  // namespace

StoredFile::StoredFile(Shelf& shelf, FileName name, int64_t bytes)
    : sequence_(name.sequence),
      state_(name.state),
      shelf_(shelf),
      key_(std::move(name.key)),
      version_(std::move(name.version)),
      bytes_(bytes),
      is_unsaved_(state_ == State::kUnsaved) {
  shelf_.used_ += bytes_;
}

StoredFile::~StoredFile() {
  shelf_.used_ -= bytes_;
  if (state_ != State::kAside) return;
  const std::string text = name().ToString();
  // A large file's blocks take long to free. That happens at its last close, on another thread.
  File last(bytes_ < kLargeFileBytes
                ? -1
                : openat(shelf_.folder_.descriptor(), text.c_str(), O_PATH | O_CLOEXEC));
  shelf_.Delete(text).IgnoreError();
  if (last.descriptor() >= 0) std::thread([last = std::move(last)] {}).detach();
}

FileName StoredFile::name() const {
  return {.key = key_, .sequence = sequence_, .version = version_, .state = state_};
}

absl::StatusOr<TensorFileReader> StoredFile::Open() const {
  const auto open = [&] {
    const MutexLock lock(shelf_.mutex_);
    return File::Open(absl::StrCat(shelf_.folder_.path(), "/", name().ToString()), O_RDONLY);
  };
  absl::StatusOr<File> file = open();
  if (absl::IsNotFound(file.status())) return absl::DataLossError("its file has been deleted");
  if (!file.ok()) return absl::FailedPreconditionError(file.status().message());
  return TensorFileReader::Open(*std::move(file));
}

std::string StoredFile::path() const {
  const MutexLock lock(shelf_.mutex_);
  return absl::StrCat(shelf_.path_, "/", name().ToString());
}

absl::StatusOr<Shelf::Files> Shelf::Recover() {
  ASSIGN_OR_RETURN(const Listing listing, ListingOf(folder_));
  const MutexLock lock(mutex_);
  Files files;
  absl::flat_hash_set<std::string_view> keys;
  absl::Status tidied;
  for (const FileName& name : listing.files) {
    next_sequence_ = std::max(next_sequence_, name.sequence + 1);
    const bool is_undone = std::ranges::any_of(listing.undos, [&](const UndoName& undo) {
      return undo.first <= name.sequence && name.sequence <= undo.last;
    });
    if (name.state == State::kAside || is_undone || !keys.insert(name.key).second) {
      tidied.Update(Delete(name.ToString()));
      continue;
    }
    struct stat facts{};
    fstatat(folder_.descriptor(), name.ToString().c_str(), &facts, 0);
    files.push_back(std::make_shared<StoredFile>(*this, name, facts.st_size));
  }
  for (const UndoName& undo : listing.undos) {
    next_sequence_ = std::max(next_sequence_, undo.last + 1);
    tidied.Update(Sync());
    if (tidied.ok()) tidied = Delete(undo.ToString());
  }
  if (!tidied.ok()) spdlog::warn("{} keeps files that a crash left: {}", path_, tidied.message());
  return files;
}

absl::StatusOr<Draft> Shelf::Begin(Description description, std::string version,
                                   int64_t replaced_bytes) {
  const int64_t bytes = FileBytesOf(description);
  std::shared_ptr<StoredFile> draft;
  FileName name{.key = KeyOf(description.name), .version = std::move(version)};
  {
    const MutexLock lock(mutex_);
    if (bytes - replaced_bytes > quota_ - used_) {
      return absl::ResourceExhaustedError(
          absl::StrFormat("it needs %s of storage, but the team has %s free, of a quota of %s",
                          DescribeBytes(bytes), DescribeBytes(std::max<int64_t>(quota_ - used_, 0)),
                          DescribeBytes(quota_)));
    }
    name.sequence = next_sequence_++;
    draft = std::make_shared<StoredFile>(*this, name, bytes);
  }
  ASSIGN_OR_RETURN(File file, Create(name.ToString()));
  return Draft{.file = std::move(draft), .writer = {std::move(file), std::move(description)}};
}

absl::Status Shelf::Publish(const Files& drafts) {
  if (drafts.empty()) return absl::OkStatus();
  const MutexLock lock(mutex_);
  const UndoName undo{.first = next_sequence_, .last = next_sequence_ + drafts.size() - 1};
  next_sequence_ = undo.last + 1;
  absl::Status status = RenameAll(drafts, undo);
  if (status.ok()) return status;

  absl::Status undone;
  for (const std::shared_ptr<StoredFile>& draft : drafts)
    undone.Update(Delete(draft->name().ToString()));
  undone.Update(Sync());
  if (undone.ok()) Delete(undo.ToString()).IgnoreError();
  return status;
}

absl::Status Shelf::RenameAll(const Files& drafts, const UndoName& undo) {
  const bool needs_undo = drafts.size() > 1;
  if (needs_undo) {
    RETURN_IF_ERROR(Create(undo.ToString()).status());
    RETURN_IF_ERROR(Sync());
  }
  for (uint64_t sequence = undo.first; const std::shared_ptr<StoredFile>& draft : drafts)
    RETURN_IF_ERROR(Rename(*draft, sequence++, State::kSaved));
  RETURN_IF_ERROR(Sync());
  if (!needs_undo) return absl::OkStatus();
  RETURN_IF_ERROR(Delete(undo.ToString()));
  return Sync();
}

absl::Status Shelf::Withdraw(StoredFile& file, bool sync) {
  const MutexLock lock(mutex_);
  if (!Rename(file, file.sequence_, State::kAside).ok()) {
    // A full disk may have no room even for a new name.
    RETURN_IF_ERROR(Delete(file.name().ToString()));
    file.state_ = State::kAside;
  }
  return sync ? Sync() : absl::OkStatus();
}

absl::Status Shelf::MarkUnsaved(const Files& files, bool is_unsaved) {
  const MutexLock lock(mutex_);
  for (const std::shared_ptr<StoredFile>& file : files) {
    if (file->state_ == State::kAside) continue;
    RETURN_IF_ERROR(Rename(*file, file->sequence_, is_unsaved ? State::kUnsaved : State::kSaved));
  }
  RETURN_IF_ERROR(Sync());
  for (const std::shared_ptr<StoredFile>& file : files) file->is_unsaved_ = is_unsaved;
  return absl::OkStatus();
}

absl::Status Shelf::Rename(StoredFile& file, uint64_t sequence, State state) {
  FileName name = file.name();
  const std::string before = name.ToString();
  name.sequence = sequence;
  name.state = state;
  const int folder = folder_.descriptor();
  // A published file that has been deleted is damage to its own tensor, which a save mends.
  if (renameat(folder, before.c_str(), folder, name.ToString().c_str()) != 0 &&
      (errno != ENOENT || file.state_ == State::kAside)) {
    return FolderError();
  }
  file.sequence_ = sequence;
  file.state_ = state;
  return absl::OkStatus();
}

absl::StatusOr<File> Shelf::Create(const std::string& name) const {
  File file(openat(folder_.descriptor(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                   S_IRUSR | S_IWUSR));
  if (file.descriptor() < 0) return FolderError();
  return file;
}

absl::Status Shelf::Delete(const std::string& name) const {
  const bool is_gone = unlinkat(folder_.descriptor(), name.c_str(), 0) == 0 || errno == ENOENT;
  return is_gone ? absl::OkStatus() : FolderError();
}

absl::Status Shelf::Sync() const {
  return fsync(folder_.descriptor()) == 0 ? absl::OkStatus() : FolderError();
}

}  // namespace tilepool
