cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "A JIT tracing engine with lazy tensors")

option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
option(WEFT_BUILD_ONNX "Build the importer of ONNX models" ON)
option(WEFT_BUILD_COMMAND "Build and install the command weft" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PROGRAMS "Build the samples and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
set(WEFT_PYTHON "" CACHE FILEPATH "A Python that has nanobind, for which the target weft_python is built")

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/BuildSpeed.cmake)
endif()
include(cmake/Dependencies.cmake)
include(cmake/Optional.cmake)
include(cmake/Unity.cmake)
include(cmake/Layers.cmake)

weft_add_layer(ir USES fmt::fmt)
weft_add_layer(jit USES weft_ir)
weft_add_layer(backends USES weft_jit)
weft_add_layer(lazy USES weft_jit)
# LLVM's headers use libstdc++'s thread-local state, which a host such as Python has already placed elsewhere.
target_compile_options(weft_backends PRIVATE -ftls-model=global-dynamic)
# The butterflies fuse their multiplies and adds. They pass wide vectors only to functions that are inlined.
set_source_files_properties(backends/cpu/fft/kernels.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-ffp-contract=fast;-Wno-psabi")
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  # TBB's templates synchronise through its library, which TSan cannot see into.
  set_source_files_properties(backends/cpu/thread_pool.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-sanitize=thread)
endif()
target_link_libraries(weft_backends PRIVATE weft_hwloc weft_llvm weft_onednn weft_opencl weft_sleef TBB::tbb)
target_link_libraries(weft_lazy PRIVATE nlohmann_json::nlohmann_json weft_libzip)
target_link_libraries(weft_jit PRIVATE nlohmann_json::nlohmann_json)

# One shared library, so that none of its dependencies reaches the user's build.
add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_link_libraries(weft PRIVATE "$<BUILD_INTERFACE:weft_ir;weft_jit;weft_backends;weft_lazy>")
if(WEFT_BUILD_ONNX)
  weft_add_layer(importer USES weft_lazy)
  target_link_libraries(weft PRIVATE $<BUILD_INTERFACE:weft_importer>)
  target_compile_definitions(weft_lazy PRIVATE WEFT_HAS_IMPORTER)
endif()
# Calls inside the library are direct, and skip the procedure linkage table.
target_link_options(weft PRIVATE LINKER:-Bsymbolic-functions)
target_link_options(weft PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
# Most of LLVM, and the libraries that only those parts call, are never used.
target_link_options(weft PRIVATE LINKER:--gc-sections LINKER:--as-needed)
# The disk cache tells builds apart by this hash of the library, which some toolchains leave out.
target_link_options(weft PRIVATE LINKER:--build-id=sha1)
# Its threads, and its hook in LLVM and oneDNN (backends/cpu/late_statics.cpp), outlive a dlclose.
target_link_options(weft PRIVATE LINKER:-z,nodelete)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/ir/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lazy/include>)
include(cmake/Package.cmake)

# A Python that has been removed since must not break the C++ build.
if(SKBUILD_PROJECT_NAME STREQUAL PROJECT_NAME OR EXISTS "${WEFT_PYTHON}")
  add_subdirectory(python)
endif()

if(WEFT_BUILD_COMMAND OR WEFT_BUILD_PROGRAMS)
  find_package(CLI11 REQUIRED)
endif()
if(WEFT_BUILD_PROGRAMS OR WEFT_BUILD_TESTS)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
endif()
if(WEFT_BUILD_COMMAND)
  add_subdirectory(command)
endif()
if(WEFT_BUILD_PROGRAMS)
  add_subdirectory(samples)
  add_subdirectory(bench)
  if(WEFT_BUILD_ONNX)
    add_subdirectory(tools/onnx)
  endif()
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
