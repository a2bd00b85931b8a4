#include "ir/transforms/vmap/items.h"

namespace weft::ir::batching {

Expr PerItem::aligned(int rank) const {
  if (!mapped) return expr;
  Shape longer = expr.shape();
  longer.insert(longer.begin() + 1, rank + 1 - expr.rank(), 1);
  return reshape(expr, std::move(longer));
}

PerItems per_item(const Exprs& exprs, const Mask& mapped) {
  PerItems values;
  for (std::size_t i = 0; i < exprs.size(); ++i) values.push_back({exprs[i], mapped[i]});
  return values;
}

Mask mapped_flags(const PerItems& values) {
  Mask flags;
  for (const PerItem& value : values) flags.push_back(value.mapped);
  return flags;
}

Expr choose(Expr flags, Expr yes, const Arg& no) {
  return where(PerItem{flags, true}.aligned(yes.rank() - 1), yes, no);
}

Expr any_item(Expr flags) { return op({.op = Op::any_item, .ints = {0}}, {flags}); }

Expr Items::mapped(const PerItem& x) const {
  return x.mapped ? x.expr : broadcast(x.expr, joined(Shape{count}, x.shape()));
}

Exprs Items::arranged(const PerItems& values, const Mask& flags) const {
  Exprs exprs;
  for (std::size_t i = 0; i < values.size(); ++i)
    exprs.push_back(flags[i] ? mapped(values[i]) : values[i].expr);
  return exprs;
}

Items Items::only(Expr flags) const { return {builder, count, busy ? busy & flags : flags, true}; }

PerItems Items::parameters(std::vector<Type> types, const Mask& flags) const {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (flags[i]) types[i].shape.insert(types[i].shape.begin(), count);
  }
  return per_item(add_parameters(builder, types), flags);
}

}  // namespace weft::ir::batching
