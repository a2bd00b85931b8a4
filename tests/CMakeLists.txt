find_package(doctest QUIET)
weft_find_missing(missing doctest_FOUND doctest-dev)
if(missing)
  weft_add_missing_test(all "${missing}")
  return()
endif()

# What all test code is compiled with. Tests may look into any layer.
add_library(weft_test_options INTERFACE)
# Test code is large and does little work itself, so it is built for compile time.
target_compile_options(weft_test_options INTERFACE -O0)
target_include_directories(weft_test_options INTERFACE ${PROJECT_SOURCE_DIR} support)
target_link_libraries(weft_test_options INTERFACE weft doctest::doctest fmt::fmt)

add_library(weft_test_main OBJECT main.cpp)
target_link_libraries(weft_test_main PUBLIC doctest::doctest)
target_compile_options(weft_test_main PRIVATE -O0)
weft_set_options(weft_test_main)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support STATIC ${support_sources})
weft_set_options(weft_test_support)
target_link_libraries(weft_test_support PRIVATE weft_test_options)
# It touches every element that a test compares.
set_source_files_properties(support/harness.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_compile_definitions(weft_test_support PUBLIC WEFT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

# Makes the program <folder>_tests from all that is under tests/<folder>, linked with what it USES.
# It runs once, or once with each of DEVICES as the default device. The long suites listed after
# APART run as tests of their own, beside the rest.
function(weft_add_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "USES;DEVICES;APART")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  weft_set_options(${folder}_tests)
  target_link_libraries(${folder}_tests PRIVATE ${tests_USES} weft_test_options)
  if(NOT tests_DEVICES)
    list(JOIN tests_APART "," apart)
    add_test(NAME ${folder} COMMAND ${folder}_tests "-tse=${apart}")
  endif()
  foreach(suite IN LISTS tests_APART)
    add_test(NAME ${folder}.${suite} COMMAND ${folder}_tests -ts=${suite})
  endforeach()
  foreach(device IN LISTS tests_DEVICES)
    add_test(NAME ${folder}.${device} COMMAND ${folder}_tests)
    set_tests_properties(${folder}.${device} PROPERTIES ENVIRONMENT WEFT_DEVICE=${device})
  endforeach()
endfunction()

weft_add_tests(ir USES weft_test_main)
set_source_files_properties(ir/text_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_IR_MANUAL="${PROJECT_SOURCE_DIR}/docs/ir.md")
weft_add_tests(jit USES weft_test_main weft_test_support nlohmann_json::nlohmann_json)
add_executable(cache_user programs/cache_user.cpp)
weft_set_options(cache_user)
target_link_libraries(cache_user PRIVATE weft_test_options)
target_compile_definitions(jit_tests PRIVATE CACHE_USER="$<TARGET_FILE:cache_user>")
add_dependencies(jit_tests cache_user)
# Threads are capped at the cores, so only this makes a limit of 5 mean five on any machine.
add_test(NAME jit.five_cores COMMAND jit_tests "-ts=scatter,associative scans")
set_tests_properties(jit.five_cores PROPERTIES ENVIRONMENT WEFT_CORES=5)
weft_add_tests(backends USES weft_test_main weft_test_support ${CMAKE_DL_LIBS} APART ops derivatives vmap processors)
set_source_files_properties(backends/ops/completeness_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_PUBLIC_HEADERS="${PROJECT_SOURCE_DIR}/lazy/include/weft")
set_tests_properties(backends.processors PROPERTIES ENVIRONMENT WEFT_SWEEP_SHARE=8)
# Every width of vector, whatever the host has: a share of the sweeps, and the tests of tiles, loops and scans.
foreach(bits 128 256 512)
  add_test(NAME backends.${bits}_bits
    COMMAND backends_tests "-tc=the default device agrees*,random programs give the same*,*within 4 ULP on edges*")
  add_test(NAME jit.${bits}_bits COMMAND jit_tests "-sf=*/matmul_test.cpp,*/convolution_test.cpp,*/loop_test.cpp,*/scatter_test.cpp,*/associative_test.cpp")
  set_tests_properties(backends.${bits}_bits jit.${bits}_bits PROPERTIES
    ENVIRONMENT "WEFT_VECTOR_BITS=${bits};WEFT_SWEEP_SHARE=12;WEFT_FUZZ_SEED=${bits}000;WEFT_FUZZ_COUNT=12")
endforeach()
# Plans for any number of cores, whatever the host has.
foreach(cores 2 5 64)
  add_test(NAME backends.${cores}_cores COMMAND backends_tests "-tc=random programs give the same*")
  set_tests_properties(backends.${cores}_cores PROPERTIES
    ENVIRONMENT "WEFT_CORES=${cores};WEFT_FUZZ_SEED=${cores}0000;WEFT_FUZZ_COUNT=25")
endforeach()
weft_add_tests(lazy USES weft_test_main weft_test_support DEVICES cpu reference)
if(WEFT_BUILD_ONNX)
  # ONNX's own library parses the models that tests write as text.
  find_package(Protobuf QUIET)
  find_path(WEFT_ONNX_INCLUDE_DIR onnx/onnx_pb.h)
  find_library(WEFT_ONNX_LIBRARY onnx)
  find_library(WEFT_ONNX_PROTO_LIBRARY onnx_proto)
  weft_find_missing(missing Protobuf_FOUND libprotobuf-dev WEFT_ONNX_INCLUDE_DIR libonnx-dev
    WEFT_ONNX_LIBRARY libonnx-dev WEFT_ONNX_PROTO_LIBRARY libonnx-dev)
  if(missing)
    weft_add_missing_test(importer "${missing}")
  else()
    weft_add_tests(importer USES weft_test_main weft_test_support ${WEFT_ONNX_LIBRARY} ${WEFT_ONNX_PROTO_LIBRARY}
      protobuf::libprotobuf DEVICES cpu reference opencl)
    target_include_directories(importer_tests SYSTEM PRIVATE ${WEFT_ONNX_INCLUDE_DIR})
    target_compile_definitions(importer_tests PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
  endif()
endif()
# Statistical tests take minutes in the interpreter, which the op cases compare with cpu draw for draw.
weft_add_tests(distributions USES weft_test_main weft_test_support DEVICES cpu)
weft_add_tests(caches USES weft_test_main ${CMAKE_DL_LIBS})
weft_add_tests(semantics USES weft_test_main DEVICES cpu reference)
weft_add_tests(host USES weft_test_main weft_test_support TBB::tbb OpenMP::OpenMP_CXX)
add_executable(static_user programs/static_user.cpp)
weft_set_options(static_user)
target_link_libraries(static_user PRIVATE weft_test_options)
add_library(static_plugin MODULE programs/static_user.cpp)
weft_set_options(static_plugin)
target_link_libraries(static_plugin PRIVATE weft_test_options)
add_executable(plugin_host programs/plugin_host.c)
target_link_libraries(plugin_host PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(host_tests PRIVATE STATIC_USER="$<TARGET_FILE:static_user>"
  STATIC_PLUGIN="$<TARGET_FILE:static_plugin>" PLUGIN_HOST="$<TARGET_FILE:plugin_host>")
add_dependencies(host_tests static_user static_plugin plugin_host)

# A library with every name that weft's own libraries have, and a program that links it before or after weft.
set(stand_in_source ${CMAKE_CURRENT_BINARY_DIR}/stand_in.c)
add_custom_command(OUTPUT ${stand_in_source}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/make-stand-in ${stand_in_source} ${weft_opened_libraries}
    ${OpenMP_gomp_LIBRARY} $<TARGET_FILE:fmt::fmt> $<TARGET_FILE:LLVMCore> $<TARGET_FILE:LLVMSupport>
  DEPENDS programs/make-stand-in VERBATIM)
add_library(stand_in SHARED ${stand_in_source})
set_target_properties(stand_in PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
foreach(order "stand_in;weft" "weft;stand_in")
  list(GET order 0 first)
  add_executable(${first}_first programs/crowded_user.cpp)
  weft_set_options(${first}_first)
  target_compile_options(${first}_first PRIVATE -O0)
  target_link_libraries(${first}_first PRIVATE ${order} ${CMAKE_DL_LIBS})
  add_test(NAME host.${first}_first COMMAND ${first}_first ${CMAKE_CURRENT_SOURCE_DIR}/data)
endforeach()
add_test(NAME host.exports COMMAND ${CMAKE_COMMAND} -D NM=${CMAKE_NM} -D LIBRARY=$<TARGET_FILE:weft>
  -P ${CMAKE_CURRENT_SOURCE_DIR}/package/exports.cmake)

add_test(NAME jit.includes COMMAND ${CMAKE_COMMAND} -D SOURCE=${PROJECT_SOURCE_DIR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/package/includes.cmake)

weft_add_tests(tour DEVICES cpu reference opencl)

include(Gpu.cmake)

# These run the finished programs, as a user would.
weft_find_missing(missing WEFT_STB_INCLUDE_DIR libstb-dev WEFT_STB_LIBRARY libstb-dev WEFT_HAS_ICU libicu-dev)
if(WEFT_BUILD_PROGRAMS AND missing)
  weft_add_missing_test(samples "${missing}")
elseif(WEFT_BUILD_PROGRAMS)
  weft_add_tests(samples USES weft_test_main weft_test_support nlohmann_json::nlohmann_json DEVICES cpu)
  target_compile_definitions(samples_tests PRIVATE
    NILE_KALMAN="$<TARGET_FILE:nile_kalman>" VIT="$<TARGET_FILE:vit>" GPT2="$<TARGET_FILE:gpt2>"
    CO2_SMOOTHER="$<TARGET_FILE:co2_smoother>" TRANSDUCER="$<TARGET_FILE:transducer>"
    MESSAGE_PASSING="$<TARGET_FILE:message_passing>" STATE_SPACE="$<TARGET_FILE:state_space>"
    TRAIN_GRU="$<TARGET_FILE:train_gru>")
  add_dependencies(samples_tests
    nile_kalman vit gpt2 co2_smoother transducer message_passing state_space train_gru)
  target_compile_definitions(samples_tests PRIVATE SOLITONS="$<TARGET_FILE:solitons>"
    GAUSSIAN_PROCESS="$<TARGET_FILE:gaussian_process>")
  add_dependencies(samples_tests solitons gaussian_process)
endif()

if(WEFT_BUILD_PROGRAMS)
  weft_add_tests(bench USES weft_test_main weft_test_support)
  target_compile_definitions(bench_tests PRIVATE WEFT_BENCH="$<TARGET_FILE:weft_bench>")
  add_dependencies(bench_tests weft_bench)
endif()

if(WEFT_BUILD_COMMAND)
  weft_add_tests(command USES weft_test_main weft_test_support nlohmann_json::nlohmann_json DEVICES cpu)
  target_compile_definitions(command_tests PRIVATE WEFT_COMMAND="$<TARGET_FILE:weft_command>")
  target_compile_definitions(command_tests PRIVATE $<$<BOOL:${WEFT_BUILD_ONNX}>:WEFT_HAS_IMPORTER>)
  add_dependencies(command_tests weft_command)
endif()

find_package(Eigen3 3.4 QUIET NO_MODULE)
find_library(WEFT_CMARK_LIBRARY cmark-gfm)
find_library(WEFT_CMARK_TABLES_LIBRARY cmark-gfm-extensions)
weft_find_missing(missing Eigen3_FOUND libeigen3-dev WEFT_CMARK_LIBRARY libcmark-gfm-dev
  WEFT_CMARK_TABLES_LIBRARY libcmark-gfm-extensions-dev)
if(WEFT_BUILD_COMMAND AND missing)
  weft_add_missing_test(docs "${missing}")
elseif(WEFT_BUILD_COMMAND)
  set(markdown_parser ${WEFT_CMARK_TABLES_LIBRARY} ${WEFT_CMARK_LIBRARY})

  # The C++ examples of all the pages become one program, so the headers are compiled once.
  file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/README.md)
  add_executable(extract_examples programs/extract_examples.cpp docs/markdown.cpp)
  weft_set_options(extract_examples)
  target_include_directories(extract_examples PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(extract_examples PRIVATE -O0)
  target_link_libraries(extract_examples PRIVATE ${markdown_parser})
  add_custom_command(OUTPUT doc_examples.cpp
    COMMAND extract_examples doc_examples.cpp ${pages} DEPENDS extract_examples ${pages} VERBATIM)
  add_executable(doc_examples doc_examples.cpp)
  target_link_libraries(doc_examples PRIVATE weft Eigen3::Eigen)
  target_compile_options(doc_examples PRIVATE -O0)
  set_target_properties(doc_examples PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  weft_add_tests(docs USES weft_test_main weft_test_support ${markdown_parser} DEVICES cpu)
  target_compile_definitions(docs_tests PRIVATE WEFT_SOURCE="${PROJECT_SOURCE_DIR}"
    WEFT_COMMAND="$<TARGET_FILE:weft_command>" DOC_EXAMPLES="$<TARGET_FILE:doc_examples>")
  add_dependencies(docs_tests weft_command doc_examples)
endif()

# Each builds a user's project, which gets weft in one way. The last configures the demo alone.
set(ways installed fetched)
if(EXISTS /etc/debian_version)
  list(APPEND ways deb demo)
endif()
foreach(way IN LISTS ways)
  add_test(NAME package.${way} COMMAND ${CMAKE_COMMAND}
    -D SOURCE=${PROJECT_SOURCE_DIR} -D BUILD=${PROJECT_BINARY_DIR} -D CONFIG=$<CONFIG>
    -D GENERATOR=${CMAKE_GENERATOR} -D COMPILER=${CMAKE_CXX_COMPILER} -D FLAGS=${CMAKE_CXX_FLAGS}
    -D LLVM_DIR=${LLVM_DIR} -D CCACHE=${WEFT_CCACHE} -D HAS_COMMAND=${WEFT_BUILD_COMMAND}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/package/${way}.cmake)
endforeach()

# A class that hides its tensors must not compile. The file is also built without HIDE, so nothing else in it is wrong.
add_library(listed_tensors OBJECT programs/hidden_tensors.cpp)
weft_set_options(listed_tensors)
target_link_libraries(listed_tensors PRIVATE weft)
add_test(NAME lazy.hidden_tensors COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -DHIDE
  -I${PROJECT_SOURCE_DIR}/ir/include -I${PROJECT_SOURCE_DIR}/lazy/include ${CMAKE_CURRENT_SOURCE_DIR}/programs/hidden_tensors.cpp)
set_tests_properties(lazy.hidden_tensors PROPERTIES PASS_REGULAR_EXPRESSION "Layer.*may hide tensors.*tree_members")

# No test touches the user's disk cache, or depends on what an earlier run left there.
get_directory_property(all_tests TESTS)
set_tests_properties(${all_tests} PROPERTIES ENVIRONMENT_MODIFICATION WEFT_CACHE_DIR=set:off)
