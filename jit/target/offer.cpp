#include "jit/target/offer.h"

namespace weft::jit {

ir::Values Offer::call(std::shared_ptr<const LibraryOp> op, ir::External external, const ir::Values& operands,
                       const char* choice) const {
  if (real_time && external.allocates) return {};
  if (around.in_map && (external.is_ordered || !external.runs_in_kernels)) return {};
  ir::Operation operation = site.operation;
  external.replaces = std::exchange(operation.op, ir::Op::external);
  external.name = op->name();
  external.payload = std::move(op);
  operation.external = std::make_shared<const ir::External>(std::move(external));
  return with_choice(site, choice).add(std::move(operation), operands);
}

ir::Builder& with_choice(const ir::Site& site, const char* choice) {
  ir::Origin origin = site.operation.origin;
  origin.choice = choice;
  site.builder.set_origin(origin);
  return site.builder;
}

}  // namespace weft::jit
