#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Tests count the kernels that they build, and leave the user's own cache alone. Children inherit this.
  const char* const folder = std::getenv("WEFT_TEST_CACHE_DIR");
  setenv("WEFT_CACHE_DIR", folder != nullptr ? folder : "off", 1);
  return doctest::Context(argc, argv).run();
}
