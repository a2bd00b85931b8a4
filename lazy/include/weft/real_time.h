#pragma once

#include <weft/detail/flat_tree.h>

#include <memory>
#include <ranges>
#include <vector>

namespace weft {

/// Memory of the caller's that one result is written to, in row-major order.
struct OutputBuffer {
  void* data;         ///< The first element.
  std::size_t count;  ///< How many there are.
  DType dtype;        ///< Their type.

  /// From a vector, an array or a span, whose elements must stay where they are.
  template <std::ranges::contiguous_range Range, detail::Element T = std::ranges::range_value_t<Range>>
    requires std::ranges::borrowed_range<Range> && std::ranges::output_range<Range, T>
  OutputBuffer(Range&& elements)  // NOLINT(*-forwarding-reference-overload, *-missing-std-forward)
      : data(std::ranges::data(elements)), count(std::ranges::size(elements)), dtype(detail::dtype_of<T>()) {}
};

namespace detail {

/// A list of outputs with the caller's line.
struct LocatedOutputs {
  std::vector<OutputBuffer> buffers;  ///< The argument.
  SourceLine line;                    ///< Where it was passed.

  /// From buffers in braces.
  LocatedOutputs(std::initializer_list<OutputBuffer> outputs, SourceLine where = SourceLine::current())
      : buffers(outputs), line(where) {}
  /// From a vector of them.
  LocatedOutputs(std::vector<OutputBuffer> outputs, SourceLine where = SourceLine::current())
      : buffers(std::move(outputs)), line(where) {}
};

}  // namespace detail

/// A jitted function that Jitted::bind has tied to its inputs and outputs, all of which must outlive it.
/// One thread at a time may call it.
class RealTimeCall {
 public:
  /// Holds nothing, and a call of it is a ValueError.
  RealTimeCall() noexcept;
  RealTimeCall(RealTimeCall&& other) noexcept;             ///< Leaves `other` holding nothing.
  RealTimeCall& operator=(RealTimeCall&& other) noexcept;  ///< Likewise.
  ~RealTimeCall();                                         ///< Lets go of the code and the buffers.

  /// Writes the outputs. On the CPU it allocates nothing, takes no lock and stays on this thread, unless
  /// a bad index or divisor makes it throw. An output may be an input too, and then carries state.
  void operator()(SourceLine line = SourceLine::current());

 private:
  template <class F>
  friend class Jitted;
  class Binding;

  RealTimeCall(const detail::FlatTree& results, const detail::LocatedOutputs& outputs);

  std::unique_ptr<Binding> binding_;
};

}  // namespace weft
