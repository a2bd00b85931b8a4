#include "backends/gpu/source/group_fold.h"

#include <algorithm>

#include "backends/gpu/source/expressions.h"

namespace weft::gpu {
namespace {

// A group folds in two rounds, each of at most this many values, and so assumes no warp.
constexpr int fold_radix = 16;

}  // namespace

// Each round has an array of its own, so the barriers of the next reduction keep it from being overwritten.
std::string fold_across_group(SourceText& text, Functions& functions, const ThreadTotals& totals,
                              int threads) {
  const auto fold_in_pairs = [&](int count, FunctionRef<std::string(int)> value) {
    const std::string parts = text.fresh("parts");
    text.line("{} {}[{}];", register_type(totals.dtype), parts, count);
    for (int i = 0; i < count; ++i) text.line("{}[{}] = {};", parts, i, value(i));
    for (int half = count / 2; half > 0; half /= 2) {
      text.line("UNROLL for (i32 j = 0; j < {}; ++j) {}[j] = {};", half, parts,
                binary_text(functions, totals.combine, totals.dtype, parts + "[j]",
                            fmt::format("{}[j + {}]", parts, half)));
    }
    return parts + "[0]";
  };
  const std::string_view type = stored_type(totals.dtype);
  const int folders = std::max(threads / fold_radix, 1);
  text.share(fmt::format("{0} of_threads_{0}[{1}]", type, threads));
  text.share(fmt::format("{0} of_folders_{0}[{1}]", type, folders));

  const std::string own =
      fold_in_pairs(totals.length, [&](int i) { return fmt::format("{}[{}]", totals.array, i); });
  text.line("of_threads_{}[lane] = {};", type, own);
  text.barrier();
  text.scope(fmt::format("if (lane < {})", folders), [&] {
    const std::string some = fold_in_pairs(
        threads / folders, [&](int i) { return fmt::format("of_threads_{}[lane + {}]", type, i * folders); });
    text.line("of_folders_{}[lane] = {};", type, some);
  });
  text.barrier();
  return fold_in_pairs(folders, [&](int i) { return fmt::format("of_folders_{}[{}]", type, i); });
}

}  // namespace weft::gpu
