#include <weft/tensor.h>

#include <algorithm>
#include <utility>

#include "lazy/borrowed.h"
#include "lazy/convert.h"
#include "lazy/pending/evaluate.h"
#include "lazy/record.h"
#include "lazy/tracing/trace.h"

namespace weft {

using lazy::Access;

Shape Tensor::shape(SourceLine line) const {
  const ir::CallSite site("shape", line);
  return lazy::to_public(lazy::type_of(*this).shape);
}

Dim Tensor::shape(Axis axis) const {
  const ir::CallSite site("shape", axis.line);
  const ir::Type& type = lazy::type_of(*this);
  return Dim(type.shape[lazy::normalize_axis(axis, type.rank())]);
}

int Tensor::rank(SourceLine line) const {
  const ir::CallSite site("rank", line);
  return lazy::type_of(*this).rank();
}

Dim Tensor::size(SourceLine line) const {
  const ir::CallSite site("size", line);
  return Dim(lazy::type_of(*this).elements());
}

DType Tensor::dtype(SourceLine line) const {
  const ir::CallSite site("dtype", line);
  return lazy::type_of(*this).dtype;
}

Device Tensor::device(SourceLine line) const {
  const ir::CallSite site("device", line);
  const lazy::Node& node = *Access::node(*this);
  if (const lazy::Storage* storage = node.storage()) return Access::device(*storage->backend);
  return node.backend != nullptr ? Access::device(*node.backend) : default_device();
}

bool Tensor::is_evaluated(SourceLine line) const {
  const ir::CallSite site("is_evaluated", line);
  return Access::node(*this)->storage() != nullptr;
}

Tensor Tensor::to(Device target, SourceLine line) const {
  const ir::CallSite site("to", line);
  const lazy::Node& node = *lazy::usable_node(*this);
  jit::Backend* backend = &Access::backend(target);
  if (node.backend == backend) return lazy::unchanged(*this);
  if (!node.needs) return lazy::record_boundary(*this, node.type, backend);
  if (device() == target) return *this;
  ir::fail<DeviceError>("a body runs on one device, so its {} cannot move from {} to {}; move it outside",
                        ir::describe(node.type), device().name(), target.name());
}

void Tensor::read_item(DType dtype, void* element, SourceLine line) const {
  const ir::CallSite site("item", line);
  const lazy::NodePtr& node = lazy::readable_node(*this);
  if (node->type.elements().value() != 1) {
    ir::fail<ShapeError>("{} does not have exactly one element", ir::describe(node->type));
  }
  lazy::convert(lazy::read_to_host(node).memory.get(), node->type.dtype, element, dtype, 1);
}

// Evaluating first refuses a tensor above the memory limit before the vector is filled.
std::size_t Tensor::prepare_to_read(SourceLine line) const {
  const ir::CallSite site("to_vector", line);
  const lazy::NodePtr& node = lazy::readable_node(*this);
  if (!lazy::known_element(*node) && !node->is_live) lazy::evaluate({&node, 1});
  return node->type.elements().value();
}

void Tensor::read_all(DType dtype, void* elements, SourceLine line) const {
  const ir::CallSite site("to_vector", line);
  const ir::Type& type = lazy::type_of(*this);
  lazy::convert(lazy::host_buffer(*this).memory.get(), type.dtype, elements, dtype, type.elements().value());
}

void Tensor::reject_vector(SourceLine line) const {
  const ir::CallSite site("to_vector", line);
  ir::fail<LimitError>("there is not enough memory for a copy of {}", ir::describe(lazy::type_of(*this)));
}

std::span<const std::byte> Tensor::bytes(DType dtype, SourceLine line) const {
  const ir::CallSite site("data", line);
  const lazy::NodePtr& node = lazy::readable_node(*this);
  if (node->type.dtype != dtype) {
    ir::fail<TypeError>("{} does not hold {}; to_vector converts", ir::describe(node->type), ir::name(dtype));
  }
  const auto size = static_cast<std::size_t>(node->type.bytes().value());
  const jit::Buffer host = lazy::read_to_host(node);
  const std::lock_guard lock(lazy::graph_mutex);
  if (!node->host_copy) node->host_copy = host.memory;
  if (node->is_live && node->host_copy != host.memory)
    std::copy_n(host.memory.get(), size, node->host_copy.get());
  return {node->host_copy.get(), size};
}

}  // namespace weft
