#include "examples/support/image.hpp"

#include <png.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <type_traits>

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

using namespace std::string_view_literals;

namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void Fail(const char* action, const std::string& path, const std::string& cause) {
  throw std::runtime_error(std::string("cannot ") + action + " '" + path + "': " + cause);
}

std::string ReadFile(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) Fail("read", path, std::strerror(errno));
  std::string bytes;
  char block[65536];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) {
    bytes.append(block, count);
    if (bytes.size() > INT_MAX) Fail("read", path, "it is larger than 2 GiB");
  }
  if (std::ferror(file.get())) Fail("read", path, std::strerror(errno));
  return bytes;
}

/// Zero where the bytes run out.
std::size_t Number(std::string_view bytes, std::size_t at, int size, bool big_endian = true) {
  std::size_t value = 0;
  for (int i = 0; i < size && at + size <= bytes.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

/// Exif's orientation of a JPEG: 1 is upright, and 2 to 8 are the other mirror images and quarter turns.
int Orientation(std::string_view jpeg) {
  const auto is_metadata = [](std::size_t marker) { return marker >> 4 == 0xffe || marker == 0xfffe; };
  for (std::size_t at = 2; is_metadata(Number(jpeg, at, 2)); at += 2 + Number(jpeg, at + 2, 2)) {
    if (at + 10 > jpeg.size() || jpeg.substr(at + 4, 6) != "Exif\0\0"sv) continue;
    const std::string_view tiff = jpeg.substr(at + 10);
    const bool big_endian = tiff.starts_with("MM");
    const std::size_t folder = Number(tiff, 4, 4, big_endian);
    for (std::size_t i = 0; i < Number(tiff, folder, 2, big_endian); ++i) {
      const std::size_t entry = folder + 2 + 12 * i;
      if (Number(tiff, entry, 2, big_endian) == 0x112) return Number(tiff, entry + 8, 2, big_endian);
    }
  }
  return 1;
}

Image<Rgb> Upright(const Image<Rgb>& stored, int orientation) {
  const bool turned = orientation >= 5 && orientation <= 8;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image<Rgb> image{turned ? stored.width : stored.height, turned ? stored.height : stored.width, {}};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      std::size_t row = turned ? x : y, column = turned ? y : x;
      if (from_bottom) row = stored.height - 1 - row;
      if (from_right) column = stored.width - 1 - column;
      image.pixels.push_back(stored.pixels[row * stored.width + column]);
    }
  }
  return image;
}

Image<Rgb> Blank(const std::string& path, std::size_t height, std::size_t width) {
  if (height * width > INT_MAX / 4) Fail("read", path, "it has more than 500 million pixels");
  return {static_cast<int>(height), static_cast<int>(width), std::vector<Rgb>(height * width)};
}

Image<Rgb> DecodePng(const std::string& path, const std::string& bytes) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_image*)> cleanup(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size())) {
    png.format = PNG_FORMAT_RGB;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    const png_color white{255, 255, 255};
    // Deflate shrinks nothing more than 1032 times, and a pixel has at least a bit.
    if (std::size_t{png.height} * png.width / 8 / 1032 > bytes.size())
      Fail("read", path, "it is damaged (too short for its size)");
    Image<Rgb> image = Blank(path, png.height, png.width);
    if (png_image_finish_read(&png, &white, image.pixels.data(), 0, nullptr)) return image;
  }
  Fail("read", path, std::string("it is damaged or of an unsupported kind (") + png.message + ")");
}

[[noreturn]] void FailInJpeg(j_common_ptr decoder) {
  char message[JMSG_LENGTH_MAX];
  decoder->err->format_message(decoder, message);
  Fail("read", *static_cast<const std::string*>(decoder->client_data),
       std::string("it is damaged or of an unsupported kind (") + message + ")");
}

// Most warnings mean that part of the picture would be made up. Cameras cause these on sound files.
void WarnInJpeg(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  const bool pads_end = code == JWRN_EXTRANEOUS_DATA && decoder->err->msg_parm.i[1] == JPEG_EOI;
  if (level < 0 && !pads_end && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL) FailInJpeg(decoder);
}

Image<Rgb> DecodeJpeg(std::string path, const std::string& bytes) {
  jpeg_error_mgr errors;
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors), .client_data = &path};
  errors.error_exit = FailInJpeg;
  errors.emit_message = WarnInJpeg;
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> cleanup(&jpeg,
                                                                                    jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&jpeg, TRUE);
  if (jpeg.out_color_space != JCS_CMYK) jpeg.out_color_space = JCS_EXT_RGBA;

  Image<Rgb> image = Blank(path, jpeg.image_height, jpeg.image_width);
  jpeg_start_decompress(&jpeg);
  std::vector<unsigned char> samples(4 * image.width);
  for (Rgb* pixel = image.pixels.data(); jpeg.output_scanline < jpeg.output_height;) {
    unsigned char* sample = samples.data();
    jpeg_read_scanlines(&jpeg, &sample, 1);
    for (int x = 0; x < image.width; ++x, sample += 4) {
      // Inks are stored inverted, so black scales the others as an opaque alpha does.
      const auto channel = [&](int c) -> std::uint8_t { return sample[c] * sample[3] / 255; };
      *pixel++ = {channel(0), channel(1), channel(2)};
    }
  }
  jpeg_finish_decompress(&jpeg);
  return Upright(image, Orientation(bytes));
}

Image<Rgb> Decode(const std::string& path) {
  const std::string bytes = ReadFile(path);
  if (bytes.starts_with("\x89PNG")) return DecodePng(path, bytes);
  if (bytes.starts_with("\xff\xd8")) return DecodeJpeg(path, bytes);
  Fail("read", path, bytes.empty() ? "it is empty" : "it is neither a PNG nor a JPEG");
}

}  // namespace

Image<std::uint8_t> Grey(const Image<Rgb>& colour) {
  Image<std::uint8_t> grey{colour.height, colour.width, {}};
  for (const Rgb pixel : colour.pixels) {
    grey.pixels.push_back((299 * pixel.red + 587 * pixel.green + 114 * pixel.blue + 500) / 1000);
  }
  return grey;
}

template <class Pixel>
Image<Pixel> LoadImage(const std::string& path) {
  if constexpr (std::is_same_v<Pixel, Rgb>) {
    return Decode(path);
  } else {
    return Grey(Decode(path));
  }
}

template <class Pixel>
void SavePng(const std::string& path, const Image<Pixel>& image) {
  png_image png{.version = PNG_IMAGE_VERSION};
  png.width = image.width;
  png.height = image.height;
  png.format = std::is_same_v<Pixel, Rgb> ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  // Not png_image_write_to_file, which on an error removes whatever the path names.
  const File file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file) Fail("write", path, std::strerror(errno));
  const bool encoded = png_image_write_to_stdio(&png, file.get(), 0, image.pixels.data(), 0, nullptr);
  if (std::fflush(file.get()) || std::ferror(file.get())) Fail("write", path, std::strerror(errno));
  if (!encoded) Fail("write", path, png.message);
}

template Image<std::uint8_t> LoadImage(const std::string&);
template Image<Rgb> LoadImage(const std::string&);
template void SavePng(const std::string&, const Image<std::uint8_t>&);
template void SavePng(const std::string&, const Image<Rgb>&);
