#pragma once

#include <cstdint>

// The binary interface of DLPack 1.x, under weft's own names. Distributions still ship a header that lacks
// the versioned form. tools/check_dlpack.py holds these layouts against NumPy and PyTorch.
namespace weft::lazy::dlpack {

/// Where memory lies. Only those kinds are named that the host can read.
enum class Place : std::int32_t { host = 1, cuda_pinned = 3, rocm_pinned = 11 };

/// DLDataType.
struct Element {
  std::uint8_t code;  ///< What the bits mean.
  std::uint8_t bits;
  std::uint16_t lanes = 1;
  friend bool operator==(Element, Element) = default;
};

/// DLTensor.
struct View {
  void* data;
  Place place;
  std::int32_t device_number;
  std::int32_t rank;
  Element element;
  std::int64_t* shape;
  std::int64_t* strides;  ///< In elements; or null if they are dense and row-major.
  std::uint64_t byte_offset;
};

/// DLManagedTensor.
struct Unversioned {
  View view;
  void* context;
  void (*deleter)(Unversioned*);  ///< May be null.
};

/// DLManagedTensorVersioned. Under another major version, only the members up to `deleter` are known.
struct Versioned {
  static constexpr std::uint32_t known_major = 1;
  static constexpr std::uint64_t read_only = 1;

  std::uint32_t major_version = known_major;
  std::uint32_t minor_version = 0;
  void* context;
  void (*deleter)(Versioned*);  ///< May be null.
  std::uint64_t flags = read_only;
  View view;
};

}  // namespace weft::lazy::dlpack
