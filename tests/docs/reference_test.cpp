// docs/api.md is what tools/make_api_reference.py makes of the public headers.
#include <doctest/doctest.h>

#include <fstream>

#include "tests/support/process.h"

namespace weft::testing {
namespace {

TEST_CASE("the API reference is up to date") {
  const ScratchFolder folder;
  expect_outcome(folder.shell("'" WEFT_SOURCE "/tools/make_api_reference.py' > api.md && "
                              "diff '" WEFT_SOURCE "/docs/api.md' api.md"),
                 0, "");
}

TEST_CASE("a public declaration without a doc comment is noticed") {
  const ScratchFolder copy;
  for (const char* part : {"ir/include", "lazy/include", "tools/make_api_reference.py"}) {
    create_directories((copy / part).parent_path());
    std::filesystem::copy(std::filesystem::path(WEFT_SOURCE) / part, copy / part,
                          std::filesystem::copy_options::recursive);
  }
  std::ofstream(copy / "lazy/include/weft/sort.h") << R"(namespace weft {
/// Has one.
class Bare {
 public:
  int told = 0;  ///< Has one.
  int untold = 0;
  friend void befriended(Bare);

 private:
  int hidden_ = 0;
};
// Not a doc comment.
template <class T>
void alone(T);
})";
  const Outcome outcome = copy.shell("tools/make_api_reference.py");
  CHECK(outcome.status == 1);
  CHECK(outcome.output == R"(sort.h:6: int untold = 0 has no doc comment
sort.h:7: friend void befriended(Bare) has no doc comment
sort.h:13: template <class T> void alone(T) has no doc comment
)");
}

}  // namespace
}  // namespace weft::testing
