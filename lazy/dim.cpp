#include <weft/dim.h>

#include <ostream>

#include "lazy/record.h"

namespace weft {
namespace {

const ir::Size& nonzero(const detail::Divisor& divisor, const ir::Size& dividend) {
  if (lazy::guards().equal(divisor.size.expression(), 0)) {
    ir::fail<ValueError>("cannot divide the size {} by zero", dividend.value());
  }
  return divisor.size.expression();
}

}  // namespace

std::int64_t Dim::value() const { return lazy::guards().pin(size_); }

Dim& Dim::operator+=(const Dim& other) & { return *this = Dim(size_ + other.size_); }

Dim& Dim::operator-=(const Dim& other) & { return *this = Dim(size_ - other.size_); }

Dim& Dim::operator*=(const Dim& other) & { return *this = Dim(size_ * other.size_); }

Dim& Dim::operator/=(const detail::Divisor& other) & {
  const ir::CallSite site("operator/", other.line);
  return *this = Dim(ir::floor_div(size_, nonzero(other, size_)));
}

Dim& Dim::operator%=(const detail::Divisor& other) & {
  const ir::CallSite site("operator%", other.line);
  return *this = Dim(ir::floor_mod(size_, nonzero(other, size_)));
}

bool Dim::equals(const Dim& other) const { return lazy::guards().equal(size_, other.size_); }

bool Dim::at_most(const Dim& other) const { return lazy::guards().at_most(size_, other.size_); }

Dim minimum(const Dim& a, const Dim& b) { return Dim(ir::min(a.expression(), b.expression())); }

Dim maximum(const Dim& a, const Dim& b) { return Dim(ir::max(a.expression(), b.expression())); }

std::ostream& operator<<(std::ostream& out, const Dim& size) {
  return out << ir::to_string(size.expression());
}

Dim Shape::operator[](Axis axis) const {
  const ir::CallSite site("shape", axis.line);
  return sizes_[lazy::normalize_axis(axis, static_cast<int>(size()))];
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  std::string text;
  for (const Dim& size : shape) text += (text.empty() ? "" : ",") + ir::to_string(size.expression());
  return out << "[" + text + "]";
}

}  // namespace weft
