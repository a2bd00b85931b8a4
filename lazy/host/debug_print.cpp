#include <weft/host_op.h>

#include <iostream>
#include <sstream>

#include "ir/text/names.h"
#include "lazy/host/handles.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {
namespace {

constexpr std::string_view print_field = "{}";

void check_fields(std::string_view format, std::size_t values) {
  std::size_t fields = 0;
  for (auto at = format.find(print_field); at != std::string_view::npos;
       at = format.find(print_field, at + 1))
    ++fields;
  if (fields != values) {
    ir::fail<ValueError>("the number of {} in {} is {}, but that of the values is {}", print_field,
                         ir::quote(format), fields, values);
  }
}

// One write, so that the lines of two threads stay whole. It is flushed, since a crash may follow.
void print_line(std::string_view format, std::span<const Tensor> values) {
  std::ostringstream line;
  for (const Tensor& value : values) {
    const std::size_t field = format.find(print_field);
    line << format.substr(0, field) << value;
    format.remove_prefix(field + print_field.size());
  }
  line << format << '\n';
  std::cout << line.view() << std::flush;
}

// It does not own its memory, and so must not outlive the call.
Tensor shown_in_place(const jit::HostTensor& host) {
  ir::Type type{host.dtype, {host.shape.begin(), host.shape.end()}};
  jit::Buffer buffer{
      {std::shared_ptr<void>(), host.first}, type.bytes().constant(), jit::Buffer::Owner::shared};
  return Access::tensor(make_data(std::move(type), {&jit::find_backend("reference"), std::move(buffer)}));
}

}  // namespace

jit::HostFunction printer_of(std::string format) {
  auto print = [format](jit::HostTensors inputs, jit::HostTensors /*outputs*/) {
    check_fields(format, inputs.size());  // A text may pair any format with any call.
    Tensors values;
    for (const jit::HostTensor& input : inputs) values.push_back(shown_in_place(input));
    print_line(format, values);
  };
  return {std::move(format), true, std::move(print)};
}

}  // namespace weft::lazy

namespace weft {

void debug_print(PrintFormat format, const std::vector<Operand>& values) {
  const ir::CallSite site("debug_print", format.line);
  lazy::check_fields(format.text, values.size());
  lazy::Tensors tensors;
  for (const Operand& value : values) {
    const Tensor* tensor = std::get_if<Tensor>(&value.value);
    tensors.push_back(tensor != nullptr ? *tensor
                                        : lazy::convert_operand(value, lazy::dtype_of(value), false));
  }
  if (lazy::Trace::current() == nullptr) return lazy::print_line(format.text, tensors);
  lazy::record_host_call(lazy::handle_tensor(jit::make_handle(lazy::printer_of(std::string(format.text)))),
                         {"debug_print", {{bool_}}, true}, tensors);
}

}  // namespace weft
