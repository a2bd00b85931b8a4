#pragma once

#include <weft/tensor.h>

#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "ir/literal.h"

// What the op table and the random programs share: running one function on two devices, and comparing.
namespace weft::testing {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensors&)>;
using Sizes = std::vector<std::int64_t>;

/// All but the complex ones.
inline constexpr std::array all_dtypes{bool_, u8, i8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64};

/// A tensor's contents, on no device.
struct HostTensor {
  DType dtype = f32;
  Sizes shape{};
  std::vector<ir::Literal> elements{};

  /// Reads `tensor`, which evaluates it.
  static HostTensor read(const Tensor& tensor);
  /// A tensor of `shape` whose elements are what `draw` gives, cast to `dtype`.
  static HostTensor generate(DType dtype, const Sizes& shape, const std::function<ir::Literal()>& draw);

  /// The contents on the default device. No op is recorded.
  [[nodiscard]] Tensor upload() const;
  /// Such as "f32[3,8]".
  [[nodiscard]] std::string type() const;
};
using HostTensors = std::vector<HostTensor>;

/// The number in an environment variable, if that is set.
std::uint64_t setting(const char* variable, std::uint64_t otherwise);

/// The current sizes of `tensor`.
Sizes sizes_of(const Tensor& tensor);

/// Makes a device the default for as long as it lives.
class OnDevice {
 public:
  explicit OnDevice(Device device) { set_default_device(device); }
  ~OnDevice() { set_default_device(previous_); }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  Device previous_ = default_device();
};

/// A part of the plan cache that nothing else reaches. The cache belongs to the process, so without this
/// a test's sizes would be constants or symbols depending on which tests ran before it.
class FreshCache {
 public:
  FreshCache();
  /// Evaluates `outputs` as one graph, and reads them.
  [[nodiscard]] HostTensors evaluate(const Tensors& outputs) const;

 private:
  std::size_t serial_;
};

/// Whether a computed element, the first, may stand for the right one.
using Tolerance = std::function<bool(ir::Literal, ir::Literal)>;
/// Describes the first difference in type, shape or an element. Empty if there is none.
std::string difference(const HostTensor& got, const HostTensor& want, const Tolerance& accepts);

/// The distance from 1 to the next value of a floating type.
double epsilon(DType dtype);
/// The greatest finite value of `dtype`.
double greatest(DType dtype);
/// The relative error allowed in sums and network functions: 1e-6 in f32, which the half types compute
/// in. For f64 it is 1e-12, so that a detour through f32 shows.
double working_accuracy(DType dtype);

/// Seeded choices. The standard's distributions differ between libraries, so it uses none of them.
class Random {
 public:
  /// The draw numbered `twisted`, if any, gives the next choice after the one that the seed has for it.
  explicit Random(std::uint64_t seed, int twisted = -1) : engine_(seed), twisted_(twisted) {}

  /// How many draws there have been.
  [[nodiscard]] int draws() const { return draws_; }
  /// Any 64 bits.
  std::int64_t bits() { return static_cast<std::int64_t>(draw()); }
  /// From `low` to `high`, both included.
  int between(int low, int high) { return low + static_cast<int>(draw() % (high - low + 1)); }
  /// From 0 to below `count`.
  int below(std::size_t count) { return static_cast<int>(draw() % count); }
  /// True `percent` times in a hundred.
  bool chance(int percent) { return below(100) < percent; }
  /// An element of a container.
  template <class Choices>
  Choices::value_type among(const Choices& choices) {
    return choices.begin()[below(choices.size())];
  }
  /// An element of a list.
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t draw() { return engine_() + (draws_++ == twisted_ ? 1 : 0); }

  std::mt19937_64 engine_;
  int twisted_;
  int draws_ = 0;
};

}  // namespace weft::testing
