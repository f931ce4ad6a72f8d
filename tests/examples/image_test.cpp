#include "examples/support/image.hpp"

#include <fstream>

#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

// This needs <cstdio> first.
#include <jpeglib.h>

using namespace std::string_literals;

namespace {

const pbricks::test::TemporaryFolder kFolder;
const std::string kPath = kFolder.Path() / "a picture";

Image<std::uint8_t> Load(const std::string& bytes) {
  std::ofstream(kPath, std::ios::binary) << bytes;
  return LoadImage<std::uint8_t>(kPath);
}

/// 16 rows of 32 pixels, white in the top left corner only.
std::string CornerJpeg(J_COLOR_SPACE colours = JCS_GRAYSCALE, int channels = 1) {
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  std::FILE* file = std::fopen(kPath.c_str(), "wb");
  jpeg_stdio_dest(&jpeg, file);
  jpeg.image_height = 16;
  jpeg.image_width = 32;
  jpeg.input_components = channels;
  jpeg.in_color_space = colours;
  jpeg_set_defaults(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < 16; ++y) {
    std::vector<std::uint8_t> samples(32 * channels);
    std::uint8_t* row = samples.data();
    if (y < 8) std::fill_n(row, 8 * channels, 255);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::fclose(file);
  return pbricks::test::ReadFile(kPath);
}

}  // namespace

TEST_CASE("a saved picture loads again, in colour or as grey") {
  SavePng(kPath, Image<Rgb>{1, 2, {{255, 255, 255}, {0, 0, 200}}});
  CHECK(LoadImage<Rgb>(kPath).pixels[1].blue == 200);
  CHECK(LoadImage<std::uint8_t>(kPath).pixels == std::vector<std::uint8_t>{255, 23});
}

TEST_CASE("a JPEG may be grey, in colour or in inks") {
  const int channels = GENERATE(1, 3, 4);
  const auto image = Load(CornerJpeg(channels == 1   ? JCS_GRAYSCALE
                                     : channels == 3 ? JCS_RGB
                                                     : JCS_CMYK,
                                     channels));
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

TEST_CASE("a JPEG may have a comment before its Exif data, and padding before its end") {
  const std::string exif =
      "\xff\xe1\0\x1e"s + "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s;
  std::string jpeg = CornerJpeg().insert(2, "\xff\xfe\0\x04hi"s + exif);
  jpeg.insert(jpeg.size() - 2, 40, '\0');
  CHECK(Load(jpeg).width == 16);
}

TEST_CASE("a file that cannot be used is refused with its name and the cause") {
  const std::string cannot = "cannot read '" + kPath + "': ";
  CHECK_THROWS_WITH(LoadImage<Rgb>("absent.png"), "cannot read 'absent.png': No such file or directory");
  CHECK_THROWS_WITH(LoadImage<Rgb>("."), "cannot read '.': Is a directory");
  CHECK_THROWS_WITH(Load(""), cannot + "it is empty");
  CHECK_THROWS_WITH(Load("GIF89a"), cannot + "it is neither a PNG nor a JPEG");
  const std::string jpeg = CornerJpeg();
  CHECK_THROWS_WITH(Load(jpeg.substr(0, jpeg.size() - 5)),
                    cannot + "it is damaged or of an unsupported kind (Premature end of JPEG file)");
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
