#pragma once

#include <stdexcept>
#include <string_view>

// What surrounds the pixels in a JPEG or PNG file, and stb_image passes over: checksums and Exif data.
namespace vit {

/// Bytes that hold no usable image.
struct BadImage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The steps, in order, that turn the stored pixels upright.
struct Orientation {
  bool transpose = false;
  bool flip_rows = false;     ///< Swaps top and bottom.
  bool flip_columns = false;  ///< Swaps left and right.
};

/// Throws BadImage unless `file` is a whole JPEG or PNG. Returns the orientation in its Exif data; where
/// that is absent or makes no sense, the pixels count as upright.
Orientation inspect_container(std::string_view file);

}  // namespace vit
