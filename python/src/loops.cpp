#include <weft/control.h>
#include <weft/host_op.h>
#include <weft/prefix.h>

#include <string>
#include <utility>

#include "python/src/callback.h"
#include "python/src/define.h"
#include "python/src/interrupts.h"

namespace weft::python {

template <>
inline constexpr auto keywords<ScanOptions> =
    std::tuple{Keyword{"axis", &ScanOptions::axis}, Keyword{"reverse", &ScanOptions::reverse},
               Keyword{"checkpoint", &ScanOptions::checkpoint}};
template <>
inline constexpr auto keywords<AssociativeScanOptions> = std::tuple{
    Keyword{"axis", &AssociativeScanOptions::axis}, Keyword{"reverse", &AssociativeScanOptions::reverse},
    Keyword{"combine_mode", &AssociativeScanOptions::combine_mode}};
template <>
inline constexpr auto keywords<WhileOptions> = std::tuple{Keyword{"max_steps", &WhileOptions::max_steps},
                                                          Keyword{"checkpoint", &WhileOptions::checkpoint}};

void bind_loops(nb::module_& core) {
  using Step = Callback<std::pair<Tensors, Tensors>, Tensors, Tensors>;
  using Combine = Callback<Tensors, Tensors, Tensors>;
  using Branch = Callback<Tensors>;

  function(
      core, "scan",
      [](const Step& body, const Tensors& init, const Tensors& xs, ScanOptions options, SourceLine line) {
        return scan(body, init, xs, options, line);
      },
      "body"_a, "init"_a, "xs"_a);
  function(
      core, "fold",
      [](const Combine& body, const Tensors& init, const Tensors& xs, ScanOptions options, SourceLine line) {
        return fold(body, init, xs, options, line);
      },
      "body"_a, "init"_a, "xs"_a);
  function(
      core, "associative_scan",
      [](const Combine& combine, const Tensors& xs, AssociativeScanOptions options, SourceLine line) {
        return associative_scan(combine, xs, options, line);
      },
      "combine"_a, "xs"_a);
  function(
      core, "while_loop",
      [](const Callback<Tensor, Tensors>& keep_going, const OnTensors& body, const Tensors& init,
         const WhileOptions& options,
         SourceLine line) { return while_loop(keep_going, body, init, options, line); },
      "keep_going"_a, "body"_a, "init"_a);
  function(
      core, "cond",
      [](const Tensor& predicate, const Branch& yes, const Branch& no, SourceLine line) {
        return cond(predicate, yes, no, line);
      },
      "predicate"_a, "yes"_a, "no"_a);
  function(
      core, "cond",
      [](const Tensor& index, const std::vector<Branch>& branches, SourceLine line) {
        return cond(index, branches, detail::Caller(line));
      },
      "index"_a, "branches"_a);
  function(
      core, "checkpoint",
      [](const OnTensors& body, const Tensors& xs, SourceLine line) { return checkpoint(body, line)(xs); },
      "function"_a, "xs"_a);
  function(
      core, "debug_print",
      [](const std::string& format, const std::vector<Operand>& values, SourceLine line) {
        graphs_may_print = true;
        debug_print({format, line}, values);
      },
      "format"_a, "values"_a = nb::tuple());
}

}  // namespace weft::python
