#pragma once

#include <functional>

#include "jit/kernel/kernel.h"

// Where a kernel's threads keep its arrays, and how its arguments reach them.
namespace weft::gpu {

/// Every OpenCL device takes 1,024 bytes of parameters. Three more are for the scratch, the record and the
/// table.
inline constexpr std::size_t most_parameters = 125;

/// Where an array lies.
enum class Space : std::uint8_t {
  input,
  output,
  own,          ///< Each thread has a copy, in registers if its indices are constant.
  shared,       ///< In the group's fast memory.
  scratch,      ///< In the group's part of a buffer in global memory.
  own_scratch,  ///< Likewise, but each thread has a copy, and those are interleaved.
};

/// All that is decided about a kernel before its code is written.
struct KernelLayout {
  int threads = 1;                   ///< In a group.
  std::vector<Space> spaces;         ///< For each memory.
  std::vector<ir::Size> scratch_at;  ///< For each memory, its first byte in the group's scratch.
  ir::Size scratch_bytes;            ///< For one group.
  bool has_record = false;           ///< It can fail, or must stop when another has.
  std::size_t arguments = 0;         ///< The memories that are not local.
  /// A launch passes numbers: the tiles, the first site, each argument's offset and the sizes. If they and
  /// the pointers are too many for parameters, they go in a table.
  bool has_table = false;
  std::vector<int> pointers;  ///< The arguments whose buffers are parameters.
  std::vector<int> in_table;  ///< The other inputs, which are copied to the end of the table.

  static constexpr std::size_t tiles_number = 0;         ///< A position among the numbers.
  static constexpr std::size_t site_number = 1;          ///< Likewise.
  static constexpr std::size_t first_offset_number = 2;  ///< Likewise.

  /// Whether any array lies in scratch.
  [[nodiscard]] bool has_scratch() const { return scratch_bytes != 0; }
};

/// Is given a statement, and whether that runs in lanes.
using Visitor = std::function<void(const jit::kernel::Statement&, bool in_lanes)>;
/// Visits each statement of `block`, at any depth.
void for_each_statement(const jit::kernel::Block& block, const Visitor& visit, bool in_lanes = false);
/// Visits each statement that `statement` holds, at any depth.
void for_each_inside(const jit::kernel::Statement& statement, const Visitor& visit, bool in_lanes = false);

/// Whether `block` can fail, or has a loop that must end when something else has.
bool may_stop(const jit::kernel::Block& block);

/// The layout of `kernel`, which has at most most_parameters outputs.
KernelLayout lay_out(const jit::kernel::Kernel& kernel);

}  // namespace weft::gpu
