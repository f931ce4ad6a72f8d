// Saving and loading a DistributedStream. Each rank moves its own piece.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <optional>
#include <system_error>

#include "pbricks/cluster/file_error.hpp"
#include "runtime/cluster/agreement.hpp"
#include "runtime/cluster/npy.hpp"
#include "runtime/cluster/piece.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::detail {
namespace {

using runtime::Agreement;

constexpr int kMostLinks = 40;

[[noreturn]] void Refuse(const char* verb, const std::string& path, const std::string& problem) {
  throw FileError(std::string("cannot ") + verb + " '" + path + "': " + problem);
}

std::string Explain(int error) { return std::generic_category().message(error); }

/// Nothing if the file does not exist.
std::optional<mode_t> ModeOfFile(const char* verb, const std::string& path) {
  if (path.find('\0') != std::string::npos)
    Refuse(verb, path.substr(0, path.find('\0')), "its name goes on after a null");
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT || path.empty()) Refuse(verb, path, Explain(errno));
    return std::nullopt;
  }
  if (!S_ISREG(status.st_mode)) Refuse(verb, path, "it is no regular file");
  return status.st_mode & 0777;
}

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::string FollowLinks(std::string path) {
  std::string target(PATH_MAX, '\0');
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) break;
    path = (target.front() == '/' ? "" : FolderOf(path)) + target.substr(0, length);
  }
  return path;
}

/// A file beside the final one, which takes its place or is removed.
class Draft {
 public:
  explicit Draft(const std::string& name)
      : name_(name), mode_(ModeOfFile("save", name)), final_(FollowLinks(name)) {
    if (mode_ && access(final_.c_str(), W_OK) != 0) Refuse("save", name_, Explain(errno));
    for (int attempt = 0; descriptor_ < 0; ++attempt) {
      path_ =
          FolderOf(final_) + ".pbricks-" + std::to_string(getpid()) + '-' + std::to_string(attempt) + ".part";
      descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode_.value_or(0666) | 0600);
      if (descriptor_ < 0 && errno != EEXIST) Refuse("save", name_, Explain(errno));
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    close(descriptor_);
    if (!path_.empty()) unlink(path_.c_str());
  }

  const std::string& Path() const { return path_; }

  /// Finds a full disk now, where the file system can tell.
  void Reserve(std::int64_t bytes) const {
    if (fallocate(descriptor_, 0, 0, bytes) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
      Refuse("save", name_, Explain(errno));
  }

  void Publish() {
    if (mode_) fchmod(descriptor_, *mode_);
    if (std::rename(path_.c_str(), final_.c_str()) != 0) Refuse("save", name_, Explain(errno));
    path_.clear();
  }

 private:
  std::string name_;
  std::optional<mode_t> mode_;
  std::string final_;
  std::string path_;
  int descriptor_ = -1;
};

/// MPICH takes what precedes a colon for a file system's name, and Open MPI 4.1 aborts on a long path.
/// Such a file is opened by the name of a descriptor.
std::unique_ptr<RankFile> Open(Transport& transport, const std::string& path, const std::string& name,
                               bool writes) {
  constexpr std::size_t kSafeLength = 200;
  if (path.size() <= kSafeLength && path.find(':') == std::string::npos)
    return transport.Open(path, name, writes);
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "re"));
  if (!file) Refuse(writes ? "save" : "load", name, Explain(errno));
  return transport.Open("/proc/self/fd/" + std::to_string(fileno(file.get())), name, writes);
}

std::unique_ptr<RankFile> OpenToRead(Transport& transport, const std::string& path) {
  if (!ModeOfFile("load", path)) Refuse("load", path, Explain(ENOENT));
  return Open(transport, path, path, false);
}

}  // namespace

void SavePieces(Piece* piece, const std::string& path) {
  Transport& transport = TransportOf(piece);
  const std::string operation = "saves " + piece->Describe() + " to '" + path + "'";
  const std::string header = runtime::MakeNpyHeader(piece->extents, piece->type);
  const bool leads = transport.Rank() == 0;
  std::optional<Draft> draft;
  Agreement agreement(transport);
  if (leads) agreement.Try([&] { draft.emplace(path).Reserve(std::ssize(header) + piece->All().end); });
  const std::string draft_path = agreement.Meet(operation, draft ? draft->Path() : "").front();
  agreement.Try([&] {
    if (!leads && piece->Own().Empty()) return;
    const std::unique_ptr<RankFile> file = Open(transport, draft_path, path, true);
    if (leads) file->Write(0, header.data(), std::ssize(header));
    file->Write(std::ssize(header) + piece->Own().begin, AccessPiece(piece, false),
                runtime::Length(piece->Own()));
    file->Sync();
  });
  agreement.Meet(operation);
  if (leads) agreement.Try([&] { draft->Publish(); });
  agreement.Meet(operation);
}

void LoadPieces(Piece* piece, const std::string& path) {
  runtime::Window loaded;
  Transport& transport = TransportOf(piece);
  RunAndAgree(transport, "loads " + piece->Describe() + " from '" + path + "'", [&] {
    const std::unique_ptr<RankFile> file = OpenToRead(transport, path);
    const std::int64_t offset = runtime::NpyHeader(*file, path).Require(piece->extents, piece->type);
    loaded = piece->NewWindow();
    file->Read(offset + piece->Own().begin, loaded.Claim(piece->Own()), runtime::Length(piece->Own()));
  });
  piece->guards.TellUse(true);
  piece->window = std::move(loaded);
}

Shape ReadFileShape(Transport& transport, const std::string& path, const ElementType& type) {
  Shape shape;
  RunAndAgree(transport, "opens '" + path + "'", [&] {
    const std::unique_ptr<RankFile> file = OpenToRead(transport, path);
    const runtime::NpyHeader header(*file, path);
    shape = header.GetShape();
    // Before any memory is set aside for what the header claims.
    header.Require(runtime::ExtentsOf(shape), type);
  });
  return shape;
}

}  // namespace pbricks::detail
