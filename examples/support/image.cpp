#include "examples/support/image.hpp"

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_FAILURE_USERMSG
#include <stb_image.h>
#include <stb_image_write.h>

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

/// Steps over the segments before the first scan, since a thumbnail in one of them has an end of its own.
bool HasEndMarker(std::string_view jpeg) {
  std::size_t at = 2;
  while (Number(jpeg, at, 1) == 0xff && Number(jpeg, at + 1, 1) != 0xda) {
    at += Number(jpeg, at + 1, 1) == 0xff ? 1 : 2 + Number(jpeg, at + 2, 2);
  }
  return jpeg.find("\xff\xd9", at) != std::string_view::npos;
}

/// Exif's orientation of a JPEG: 1 is upright, and 2 to 8 are the other mirror images and quarter turns.
int Orientation(std::string_view jpeg) {
  for (std::size_t at = 2; Number(jpeg, at, 2) >> 4 == 0xffe; at += 2 + Number(jpeg, at + 2, 2)) {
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

template <class Pixel>
Image<Pixel> Upright(const Pixel* pixels, int height, int width, int orientation) {
  const bool turned = orientation >= 5 && orientation <= 8;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image<Pixel> image{turned ? width : height, turned ? height : width, {}};
  image.pixels.reserve(std::size_t{1} * height * width);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const std::size_t row = turned ? x : y, column = turned ? y : x;
      image.pixels.push_back(
          pixels[(from_bottom ? height - 1 - row : row) * width + (from_right ? width - 1 - column : column)]);
    }
  }
  return image;
}

}  // namespace

template <class Pixel>
Image<Pixel> LoadImage(const std::string& path) {
  const std::string bytes = ReadFile(path);
  const bool jpeg = bytes.starts_with("\xff\xd8");
  if (bytes.empty()) Fail("read", path, "it is empty");
  if (!jpeg && !bytes.starts_with("\x89PNG")) Fail("read", path, "it is neither a PNG nor a JPEG");
  // The decoder would fill the missing part with grey.
  if (jpeg && !HasEndMarker(bytes)) Fail("read", path, "it is damaged (the JPEG is cut short)");

  int width = 0, height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), bytes.size(), &width, &height, nullptr,
                            sizeof(Pixel)),
      stbi_image_free);
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    Fail("read", path, std::string("it is damaged or of an unsupported kind (") + (reason ? reason : "unknown") + ")");
  }
  return Upright(reinterpret_cast<const Pixel*>(pixels.get()), height, width, jpeg ? Orientation(bytes) : 1);
}

template <class Pixel>
void SavePng(const std::string& path, const Image<Pixel>& image) {
  std::string bytes;
  const auto append = [](void* text, void* data, int size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
  };
  if (!stbi_write_png_to_func(append, &bytes, image.width, image.height, sizeof(Pixel), image.pixels.data(), 0)) {
    Fail("write", path, "the picture is too large");
  }
  const File file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get())) {
    Fail("write", path, std::strerror(errno));
  }
}

template Image<std::uint8_t> LoadImage(const std::string&);
template Image<Rgb> LoadImage(const std::string&);
template void SavePng(const std::string&, const Image<std::uint8_t>&);
template void SavePng(const std::string&, const Image<Rgb>&);
