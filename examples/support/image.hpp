// Reads and writes pictures for the examples.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct Rgb {
  std::uint8_t red, green, blue;
};

/// Rows from top to bottom. `Pixel` is `std::uint8_t` for grey, or `Rgb`.
template <class Pixel>
struct Image {
  int height = 0, width = 0;
  std::vector<Pixel> pixels;
};

/// Reads a PNG or JPEG, whatever its name ends in, and turns a JPEG upright as its Exif data asks.
/// What is transparent becomes white. Throws std::runtime_error, naming the file and the cause.
template <class Pixel>
Image<Pixel> LoadImage(const std::string& path);

Image<std::uint8_t> Grey(const Image<Rgb>& colour);

/// Throws std::runtime_error if it cannot write all of it.
template <class Pixel>
void SavePng(const std::string& path, const Image<Pixel>& image);
