// Gives the hand-written loops their arrays. A tensor here is only memory and a shape: weft computes nothing.

#include "../cases.h"

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>

#include "loops.h"
#include "lstm.h"

namespace weft::bench {
namespace by_hand {
namespace {

const float* floats(const Inputs& v, const std::string& name) { return v.at(name).data<float>().data(); }

std::int64_t side(const Inputs& v, const std::string& name, int axis) {
  return v.at(name).shape(axis).value();
}

// The memory of one output. It serves every call, so no call pays for fresh pages.
class Result {
 public:
  float* with_shape(const Shape& shape) {
    shape_ = shape;
    std::int64_t count = 1;
    for (const Dim& size : shape) count *= size.value();
    lines_.resize(blocks_for(count, sizeof(Line) / sizeof(float)));
    return reinterpret_cast<float*>(lines_.data());
  }

  Tensor tensor() const { return borrow(reinterpret_cast<const float*>(lines_.data()), shape_); }

 private:
  struct alignas(64) Line {
    float values[16];
  };
  Shape shape_;
  std::vector<Line> lines_;
};

struct EmaCase {
  Result levels;

  Outputs operator()(const Inputs& v) {
    ema(side(v, "xs", 0), side(v, "xs", 1), floats(v, "xs"), floats(v, "alpha"),
        levels.with_shape(v.at("xs").shape()));
    return {levels.tensor()};
  }
};

struct KalmanCase {
  Result states, log_densities;

  Outputs operator()(const Inputs& v) {
    if (v.at("h").shape() != Shape{2, 4}) throw std::invalid_argument("this filter needs an h of 2 by 4");
    const std::int64_t steps = side(v, "zs", 0);
    kalman(steps, {floats(v, "f"), floats(v, "h"), floats(v, "q"), floats(v, "r")}, floats(v, "zs"),
           states.with_shape({steps, 4}), log_densities.with_shape({steps}));
    return {states.tensor(), log_densities.tensor()};
  }
};

struct PendulumsCase {
  Result angles, speeds;

  Outputs operator()(const Inputs& v) {
    const std::int64_t count = side(v, "angle", 0);
    float *angle = angles.with_shape({count}), *speed = speeds.with_shape({count});
    std::copy_n(floats(v, "angle"), count, angle);
    std::copy_n(floats(v, "speed"), count, speed);
    pendulums(side(v, "torque", 0), count, floats(v, "torque"), angle, speed);
    return {angles.tensor(), speeds.tensor()};
  }
};

struct HmmCase {
  Result beliefs;

  Outputs operator()(const Inputs& v) {
    hmm(side(v, "log_emit", 0), side(v, "log_emit", 1), floats(v, "log_emit"), floats(v, "log_move"),
        beliefs.with_shape(v.at("log_emit").shape()));
    return {beliefs.tensor()};
  }
};

struct LstmCase {
  Result hs;
  std::optional<Lstm> layer;
  std::array<const float*, 3> packed_from{};

  Outputs operator()(const Inputs& v) {
    const std::array weights{floats(v, "wx"), floats(v, "wh"), floats(v, "bias")};
    if (weights != packed_from) layer.emplace(side(v, "xs", 2), weights[0], weights[1], weights[2]);
    packed_from = weights;
    layer->run(side(v, "xs", 0), side(v, "xs", 1), floats(v, "xs"), hs.with_shape(v.at("xs").shape()));
    return {hs.tensor()};
  }
};

struct MambaCase {
  Result ys;

  Outputs operator()(const Inputs& v) {
    mamba({side(v, "u", 0), side(v, "u", 1), side(v, "a", 1), floats(v, "u"), floats(v, "dt"), floats(v, "a"),
           floats(v, "b"), floats(v, "c")},
          ys.with_shape(v.at("u").shape()));
    return {ys.tensor()};
  }
};

}  // namespace
}  // namespace by_hand

std::vector<Case> cases() {
  using namespace by_hand;
  return {{"scan_ema", EmaCase{}}, {"scan_kalman", KalmanCase{}}, {"scan_pendulums", PendulumsCase{}},
          {"scan_hmm", HmmCase{}}, {"scan_lstm", LstmCase{}},     {"scan_mamba", MambaCase{}}};
}

}  // namespace weft::bench
