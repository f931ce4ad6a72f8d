#include "examples/support/image.hpp"

#include <turbojpeg.h>

#include <fstream>

#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

using namespace std::string_literals;

namespace {

const pbricks::test::TemporaryFolder kFolder;
const std::string kPath = kFolder.Path() / "a picture";

Image<std::uint8_t> Load(const std::string& bytes) {
  std::ofstream(kPath, std::ios::binary) << bytes;
  return LoadImage<std::uint8_t>(kPath);
}

/// 16 rows of 32 pixels, white in the top left corner only.
std::string CornerJpeg(int format = TJPF_GRAY) {
  const int size = tjPixelSize[format];
  std::vector<std::uint8_t> pixels(16 * 32 * size);
  for (int y = 0; y < 8; ++y) std::fill_n(&pixels[y * 32 * size], 8 * size, 255);
  tjhandle encoder = tjInitCompress();
  unsigned char* bytes = nullptr;
  unsigned long count = 0;
  REQUIRE(tjCompress2(encoder, pixels.data(), 32, 0, 16, format, &bytes, &count,
                      format == TJPF_GRAY ? TJSAMP_GRAY : TJSAMP_444, 95, 0) == 0);
  std::string jpeg(bytes, bytes + count);
  tjFree(bytes);
  tjDestroy(encoder);
  return jpeg;
}

}  // namespace

TEST_CASE("a saved picture loads again, in colour or as grey") {
  SavePng(kPath, Image<Rgb>{1, 2, {{255, 255, 255}, {0, 0, 200}}});
  CHECK(LoadImage<Rgb>(kPath).pixels[1].blue == 200);
  CHECK(LoadImage<std::uint8_t>(kPath).pixels == std::vector<std::uint8_t>{255, 23});
}

TEST_CASE("a JPEG may be grey, in colour or in inks") {
  const auto image = Load(CornerJpeg(GENERATE(TJPF_GRAY, TJPF_RGB, TJPF_CMYK)));
  CHECK(image.pixels.front() > 250);
  CHECK(image.pixels.back() < 5);
}

TEST_CASE("a photograph is turned as its Exif data asks") {
  // Where the stored top left corner must appear, for orientations 1 to 8.
  const bool right[] = {false, true, true, false, false, true, true, false};
  const bool bottom[] = {false, false, true, true, false, false, true, true};
  const int orientation = GENERATE(range(1, 9));
  const std::string value(1, static_cast<char>(orientation));
  const std::string tiff = GENERATE(true, false)
                               ? "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + value + "\0\0"s
                               : "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + value + "\0\0\0"s;
  const auto image = Load(CornerJpeg().insert(2, "\xff\xe1\0\x1e"s + "Exif\0\0"s + tiff));
  REQUIRE(image.width == (orientation >= 5 ? 16 : 32));
  const int y = bottom[orientation - 1] ? image.height - 1 : 0,
            x = right[orientation - 1] ? image.width - 1 : 0;
  CHECK(image.pixels[y * image.width + x] > 200);
}

TEST_CASE("a file that cannot be used is refused with its name and the cause") {
  const std::string cannot = "cannot read '" + kPath + "': ";
  CHECK_THROWS_WITH(LoadImage<Rgb>("absent.png"), "cannot read 'absent.png': No such file or directory");
  CHECK_THROWS_WITH(LoadImage<Rgb>("."), "cannot read '.': Is a directory");
  CHECK_THROWS_WITH(Load(""), cannot + "it is empty");
  CHECK_THROWS_WITH(Load("GIF89a"), cannot + "it is neither a PNG nor a JPEG");
  const std::string jpeg = CornerJpeg();
  CHECK_THROWS_WITH(Load(jpeg.substr(0, jpeg.size() - 5)),
                    cannot + "it is damaged (Premature end of JPEG file)");
  CHECK_THROWS_WITH(SavePng("/dev/full", Image<Rgb>{1, 1, {{}}}),
                    "cannot write '/dev/full': No space left on device");
}

TEST_CASE("a PNG that is cut short or changed is refused") {
  SavePng(kPath, Image<std::uint8_t>{2, 2, {1, 2, 3, 4}});
  const std::string png = pbricks::test::ReadFile(kPath);
  for (std::size_t size = 1; size < png.size() - 16; ++size)
    CHECK_THROWS_AS(Load(png.substr(0, size)), std::runtime_error);
  std::string changed = png;
  changed[png.find("IDAT") + 8] ^= 1;
  CHECK_THROWS_AS(Load(changed), std::runtime_error);
}
