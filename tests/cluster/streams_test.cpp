#include <unistd.h>

#include <array>
#include <fstream>
#include <iterator>

#include "tests/cluster/support.hpp"

namespace pbricks::test {
namespace {

std::string Fixture(const std::string& name) { return FIXTURES "/" + name + ".npy"; }

std::string Contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// A folder for one file, which all ranks see.
class Folder {
 public:
  Folder() {
    if (kWorld.rank == 0) CHECK(mkdtemp(path_.data()) != nullptr);
    MPI_Bcast(path_.data(), static_cast<int>(path_.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    MPI_Barrier(MPI_COMM_WORLD);
    if (kWorld.rank > 0) return;
    unlink(File().c_str());
    // It fails if a draft was left behind.
    CHECK(rmdir(path_.c_str()) == 0);
  }

  const std::string& Path() const { return path_; }
  std::string File() const { return path_ + "/at 12:30 %s é" + std::string(230, '.') + "npy"; }
  void Write(const std::string& bytes) const {
    MPI_Barrier(MPI_COMM_WORLD);
    if (kWorld.rank == 0) std::ofstream(File(), std::ios::binary) << bytes;
    MPI_Barrier(MPI_COMM_WORLD);
  }

 private:
  std::string path_ = "cluster-test-XXXXXX";
};

/// What the fixtures hold.
Stream<float> Counting() { return {Iota<float>(15), Shape{5, 3}}; }

TEST_CASE("pieces divide the rows evenly, and scatter and gather through any root") {
  for (const Shape& shape : {Shape{0}, Shape{2}, Shape{7, 3}, Shape{5, 0}, Shape{6, 2, 3}}) {
    const Stream<int> values = Sample(shape);
    const int root = kWorld.ranks - 1;
    DistributedStream<int> stream(shape);
    CHECK(Holds(stream, Stream<int>(shape)));
    CHECK(stream.LocalShape()[0] == (shape[0] + root - kWorld.rank) / kWorld.ranks);
    stream.Scatter(kWorld.rank == root ? values.Read() : std::span<const int>(), root);
    CHECK(Holds(stream, values));
    CHECK(stream.Gather(0) == (kWorld.rank == 0 ? values.ToVector() : std::vector<int>()));
  }
  DistributedStream<bool> flags(Shape{kWorld.ranks});
  flags.EditLocal()[0] = true;
  CHECK(flags.Gather() == std::vector(kWorld.rank == 0 ? kWorld.ranks : 0, true));
  DistributedStream<int> stream(Shape{4});
  CheckRefused("cannot scatter 3 values", [&] { stream.Scatter(Iota(3)); });
  CheckRefused("the root is rank 9", [&] { stream.Gather(9); });
}

TEST_CASE("a saved file is NumPy's byte for byte, and loads on another number of ranks") {
  const Folder folder;
  folder.Write("an older file, which is longer than the new one" + std::string(500, '.'));
  Spread(Counting()).Save(folder.File());
  CHECK(Contents(folder.File()) == Contents(Fixture("version1")));
  CHECK(Holds(DistributedStream<float>::FromFile(folder.File(), MPI_COMM_SELF), Counting()));
  for (const Shape& shape : {Shape{0}, Shape{2}, Shape{5, 4, 3}}) {
    Spread(Sample<std::int8_t>(shape)).Save(folder.File());
    CHECK(Holds(DistributedStream<std::int8_t>::FromFile(folder.File()), Sample<std::int8_t>(shape)));
  }
}

TEST_CASE("a save that fails leaves the earlier file and nothing else") {
  const Folder folder;
  folder.Write("earlier");
  const DistributedStream<float> stream = Spread(Counting());
  CheckRefused<FileError>("No such file", [&] { stream.Save(folder.Path() + "/absent/a.npy"); });
  CheckRefused<FileError>("no regular file", [&] { stream.Save(folder.Path()); });
  if (kWorld.ranks > 1)
    CheckRefused("disagree", [&] { stream.Save(folder.File() + std::string(kWorld.rank, 'x')); });
  CHECK(Contents(folder.File()) == "earlier");
}

struct Record {
  std::int16_t count;
  std::array<float, 2> size;
};

TEST_CASE("NumPy's three versions load, with records too") {
  for (const char* name : {"version1", "version2", "version3"}) {
    DistributedStream<float> stream(Shape{5, 3});
    stream.Load(Fixture(name));
    CHECK(Holds(stream, Counting()));
  }
  const auto records = DistributedStream<Record>::FromFile(Fixture("records"), MPI_COMM_SELF).Gather();
  CHECK(records.at(1).count == 4);
  CHECK(records.at(1).size[1] == 6);
}

TEST_CASE("a file that does not match is refused with the cause, and the stream keeps its values") {
  const Stream<float> before = Sample<float>({5, 3});
  DistributedStream<float> stream = Spread(before);
  const auto check = [&](const std::string& path, const char* cause) {
    CheckRefused<FileError>(cause, [&] { stream.Load(path); });
    CHECK(Holds(stream, before));
  };
  check(Fixture("absent"), "No such file");
  check(Fixture("fortran"), "Fortran order");
  check(Fixture("big_endian"), "big-endian");
  check(Fixture("records"), "type is a record of 12 bytes, but the stream's is 'f4'");
  const Folder folder;
  const std::string good = Contents(Fixture("version1"));
  const auto with = [&](const std::string& old, const char* text) {
    return std::string(good).replace(good.find(old), old.size(), text);
  };
  for (const auto& [bytes, cause] :
       std::vector<std::pair<std::string, const char*>>{{"", "no .npy file"},
                                                        {good.substr(0, 40), "truncated"},
                                                        {good.substr(0, good.size() - 1), "truncated"},
                                                        {good + "x", "too long"},
                                                        {with("NUMPY\1", "NUMPY\4"), "version is 4.0"},
                                                        {with("<f4", "<i4"), "type is 'i4'"},
                                                        {with("(5, 3)", "(3, 5)"), "shape is {3, 5}"},
                                                        {with("(5, 3)", "(5,-3)"), "damaged"},
                                                        {with("}", " "), "damaged"}}) {
    folder.Write(bytes);
    check(folder.File(), cause);
  }
  folder.Write(with("(5, 3), }            ", "(1000000, 1000000), }"));
  CheckRefused<FileError>("truncated", [&] { DistributedStream<float>::FromFile(folder.File()); });
}

TEST_CASE("halves are saved as NumPy's float16") {
  const Folder folder;
  Spread(Sample<_Float16>({5, 3})).Save(folder.File());
  CHECK(Contains(Contents(folder.File()), "'<f2'"));
}

template <class Diagonal>
void CheckSolves(const Shape& shape, int axis, const Diagonal& distribute, bool shared) {
  CAPTURE(shape[0], shape.Rank(), axis, shared);
  const Shape matrix = shared ? Shape{shape[axis]} : shape;
  Stream<double> diagonal = Sample<double>(matrix, 3), expected = Sample<double>(shape);
  const Stream<double> lower = Sample<double>(matrix, 4), upper = Sample<double>(matrix, 5);
  // Barely dominant, so that every rank's values bear on every other's.
  for (std::int64_t at = 0; at < matrix.Size(); ++at)
    diagonal.Edit()[at] = -1 - lower.Read()[at] - upper.Read()[at];
  DistributedStream<double> values = Spread(expected);
  SolveTridiagonal(distribute(lower), distribute(diagonal), distribute(upper), values, axis,
                   {.allow_fallback = false});
  SolveTridiagonal(lower, diagonal, upper, expected, axis, {.provider = "seq"});
  CHECK(std::ranges::equal(values.ReadLocal(), OwnPart(expected, values),
                           [](double a, double b) { return std::abs(a - b) <= 1e-11 * (1 + std::abs(b)); }));
}

TEST_CASE("tridiagonal systems are solved along every axis") {
  for (const Shape& shape : {Shape{1}, Shape{50}, Shape{3, 5}, Shape{5, 4}, Shape{22, 3, 5}}) {
    for (int axis = 0; axis < shape.Rank(); ++axis) {
      CheckSolves(shape, axis, [](const Stream<double>& line) { return line.Clone(); }, true);
      CheckSolves(shape, axis, [](const Stream<double>& all) { return Spread(all); }, false);
    }
  }
  DistributedStream<double> values(Shape{4, 2});
  const Stream<double> line(Shape{kWorld.rank == 0 ? 5 : 4});
  CheckRefused("the diagonal", [&] { SolveTridiagonal(line, line, line, values, 0); });
}

}  // namespace
}  // namespace pbricks::test
