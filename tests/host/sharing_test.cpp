#include <complex>
#include <cstring>
#include <numeric>

#include "check.h"
#include "harness.h"
#include "lazy/io/dlpack_abi.h"
#include "tests/lazy/blame.h"

using namespace weft;
namespace dlpack = lazy::dlpack;

namespace {

// DLPack's kDLUInt and kDLFloat.
constexpr std::uint8_t unsigned_code = 1;
constexpr std::uint8_t float_code = 2;

// What another library would hand over: a 2 by 3 matrix that starts at its second element.
struct Foreign {
  std::array<float, 7> elements{-1, 0, 1, 2, 3, 4, 5};
  std::array<std::int64_t, 2> shape{2, 3};
  int deletions = 0;
  dlpack::Versioned managed{
      .context = this,
      .deleter = [](dlpack::Versioned* self) { ++static_cast<Foreign*>(self->context)->deletions; },
      .view = {elements.data(), dlpack::Place::host, 0, 2, {float_code, 32}, shape.data(), nullptr, 4}};

  DLManagedTensorVersioned* get() { return reinterpret_cast<DLManagedTensorVersioned*>(&managed); }
};

}  // namespace

TEST_SUITE("sharing memory") {
  TEST_CASE("borrowed memory may lie at any address") {
    constexpr int side = 384;
    std::vector<float> values(std::size_t{side} * side);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 7);
    std::vector<char> bytes(1 + values.size() * sizeof(float));
    std::memcpy(&bytes[1], values.data(), bytes.size() - 1);
    const auto* odd = reinterpret_cast<const float*>(&bytes[1]);
    const auto uses = [](const Tensor& x) {
      const Tensor flat = flatten(x);
      return std::vector{
          x + 1,
          sum(x, 0),
          take(flat, arange(100) * 7),
          matmul(x, x),
          matmul(x + 1, transpose(x)),
          cumsum(x, 1),
          argsort(x[0]),
          concatenate({x, x}),
          conv2d(reshape(x, {1, 16, 96, 96}), reshape(slice(flat, 0, 0, 1152), {8, 16, 3, 3}))};
    };
    const Tensor aligned = tensor(values, {side, side});
    const std::vector<Tensor> got = uses(borrow(odd, {side, side}));
    const std::vector<Tensor> want = uses(aligned);
    for (std::size_t i = 0; i < got.size(); ++i)
      CHECK(got[i].to_vector<float>() == want[i].to_vector<float>());
    CHECK(borrow(odd, {5}, {2}).to_vector<double>() == std::vector<double>{0, 2, 4, 6, 1});
  }

  TEST_CASE_FIXTURE(Foreign, "a DLPack tensor is not copied, and is deleted once nothing needs it") {
    Tensor x = from_dlpack(get());
    CHECK(x.data<float>().data() == &elements[1]);
    const Tensor total = sum(x, 0);
    x = {};
    CHECK(deletions == 0);
    expect(total, {3, 5, 7});
    CHECK(deletions == 1);
  }

  TEST_CASE_FIXTURE(Foreign, "a DLPack tensor may have strides, no elements or no deleter") {
    std::array<std::int64_t, 2> strides{-1, 2};
    managed.view.strides = strides.data();
    managed.deleter = nullptr;
    expect(from_dlpack(get()), {0, 2, 4, -1, 1, 3});
    shape[0] = 0;
    managed.view.data = nullptr;
    CHECK(from_dlpack(get()).shape() == Shape{0, 3});
  }

  TEST_CASE_FIXTURE(Foreign, "a DLPack tensor that is refused is deleted") {
    const auto import = [&] { from_dlpack(get()); };
    SUBCASE("another major version") {
      managed.major_version = 2;
      CHECK_THROWS_WITH_AS(import(), doctest::Contains("DLPack 2"), ValueError);
    }
    SUBCASE("a GPU's memory") {
      managed.view.place = dlpack::Place{2};
      CHECK_THROWS_AS(import(), DeviceError);
    }
    SUBCASE("integers of 128 bits") {
      managed.view.element = {unsigned_code, 128};
      CHECK_THROWS_AS(import(), TypeError);
    }
    SUBCASE("vector elements") {
      managed.view.element.lanes = 4;
      CHECK_THROWS_AS(import(), TypeError);
    }
    SUBCASE("an absurd rank") {
      managed.view.rank = 1 << 30;
      CHECK_THROWS_AS(import(), LimitError);
    }
    SUBCASE("a negative size") {
      shape[1] = -3;
      CHECK_THROWS_AS(import(), ShapeError);
    }
    SUBCASE("no data") {
      managed.view.data = nullptr;
      CHECK_THROWS_AS(import(), ValueError);
    }
    CHECK(deletions == 1);
  }

  TEST_CASE("an exported tensor is not copied, and nothing writes over it") {
    Tensor x = tensor(std::vector<float>(2048, 1), {2, 1024});
    auto* exported = reinterpret_cast<dlpack::Versioned*>(to_dlpack(x));
    const dlpack::View& view = exported->view;
    CHECK(view.data == x.data<float>().data());
    CHECK(exported->flags == dlpack::Versioned::read_only);
    CHECK(std::vector{view.shape[0], view.shape[1], view.strides[0], view.strides[1]} ==
          std::vector<std::int64_t>{2, 1024, 1024, 1});
    x = update_slice(x, 0, 0, zeros({1, 1024}));
    eval(x);
    CHECK(*static_cast<const float*>(view.data) == 1);
    exported->deleter(exported);
  }

  TEST_CASE("a released tensor is copied only if another has its elements") {
    const auto address_after = [](Tensor x) {
      const Tensor back = from_dlpack(release_to_dlpack(std::move(x)));
      expect(back, {2, 3});
      return reinterpret_cast<std::uintptr_t>(back.data<float>().data());
    };
    Tensor x = tensor({1.f, 2.f}) + 1;
    const auto address = reinterpret_cast<std::uintptr_t>(x.data<float>().data());
    CHECK(address_after(x) != address);
    CHECK(address_after(std::move(x)) == address);
    const std::array lent{2.f, 3.f};
    CHECK(address_after(borrow(lent.data(), {2})) != reinterpret_cast<std::uintptr_t>(lent.data()));
  }

  TEST_CASE("borrowed c128 may have gaps") {
    const std::array<std::complex<double>, 3> elements{{{1, 2}, {3, 4}, {5, 6}}};
    expect(imag(borrow(elements.data(), {2}, std::vector<std::int64_t>{2})), {2, 6});
  }

  TEST_CASE("every type comes back through both forms of DLPack") {
    for (const DType dtype : testing::all_dtypes) {
      for (const Tensor& x :
           {tensor({{1, 0, 1}}, dtype), tensor(1, dtype), tensor(std::vector<int>(), dtype)}) {
        for (const Tensor& back : {from_dlpack(to_dlpack(x)), from_dlpack(to_dlpack_unversioned(x))}) {
          CHECK((back.dtype() == dtype && back.shape() == x.shape()));
          expect(back, x.to_vector<double>());
        }
      }
    }
  }
}
