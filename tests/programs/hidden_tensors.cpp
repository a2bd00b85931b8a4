// With HIDE defined this must not compile, and the message must name Layer and say how to make it a tree.
#include <weft/weft.h>

class Layer {
 public:
  explicit Layer(weft::Tensor weight) : weight_(std::move(weight)) {}
#ifndef HIDE
  auto tree_members() { return std::tie(weight_); }
#endif

 private:
  weft::Tensor weight_;
};

Layer choose(const weft::Tensor& first, const Layer& a, const Layer& b) {
  return weft::cond(first, [&] { return a; }, [&] { return b; });
}
