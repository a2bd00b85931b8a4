# The tests of the GPU backends, none of which needs a GPU. docs/gpu.md says what each proves.

# A test that runs COMMAND with the variables of ENVIRONMENT.
function(weft_add_gpu_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

weft_add_tests(gpu USES weft_test_main weft_test_support DEVICES opencl)
find_path(WEFT_CLBLAST_INCLUDE_DIR clblast_c.h)
weft_find_missing(missing WEFT_CLBLAST_INCLUDE_DIR libclblast-dev)
if(missing)
  weft_add_missing_test(gpu.clblast "${missing}")
  set_source_files_properties(gpu/driver/clblast_declarations.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
add_executable(gpu_user programs/gpu_user.cpp)
weft_set_options(gpu_user)
target_link_libraries(gpu_user PRIVATE weft_test_options)
add_dependencies(gpu_tests gpu_user)

# PoCL takes half a second for each graph, so these run a share of what cpu does.
weft_add_gpu_test(backends.opencl
  COMMAND backends_tests "-tc=the default device agrees*,random programs give*"
  ENVIRONMENT WEFT_DEVICE=opencl WEFT_SWEEP_SHARE=16 WEFT_FUZZ_COUNT=12)
weft_add_gpu_test(faults.opencl COMMAND backends_tests -ts=faults ENVIRONMENT WEFT_DEVICE=opencl)

# As the loader's only driver, since a preloaded one would not replace a library that is opened by name.
find_library(WEFT_OCLGRIND oclgrind-rt-icd PATH_SUFFIXES oclgrind)
weft_find_missing(missing WEFT_OCLGRIND oclgrind)
if(missing)
  weft_add_missing_test(gpu.oclgrind "${missing}")
else()
  set(oclgrind WEFT_DEVICE=opencl OCL_ICD_VENDORS=${WEFT_OCLGRIND} OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1
    OCLGRIND_CHECK_API=1)
  weft_add_gpu_test(gpu.oclgrind COMMAND gpu_tests -ts=kernels ENVIRONMENT ${oclgrind})
  # It reports on stderr, and leaves the exit status alone.
  set(finding "Kernel: |Oclgrind - |OCLGRIND")
  set_tests_properties(gpu.oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION ${finding})
  weft_add_gpu_test(gpu.oclgrind_without_barriers COMMAND gpu_tests -ts=kernels "-tc=each way*" -sc=layer_norm
    ENVIRONMENT ${oclgrind} OCLGRIND_MAX_ERRORS=1 "OCLGRIND_BUILD_OPTIONS=-Dbarrier(fences)=")
  set_tests_properties(gpu.oclgrind_without_barriers PROPERTIES PASS_REGULAR_EXPRESSION ${finding})
endif()

find_path(WEFT_CUDA_INCLUDE_DIR nvrtc.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
find_path(WEFT_CUDNN_INCLUDE_DIR cudnn.h HINTS ${WEFT_CUDA_INCLUDE_DIR})
if(NOT WEFT_CUDA_INCLUDE_DIR OR NOT WEFT_CUDNN_INCLUDE_DIR)
  # Debian's main archive has neither, so CTest lists this among the tests that did not run.
  add_test(NAME cuda.needs_toolkit_and_cudnn COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(cuda.needs_toolkit_and_cudnn PROPERTIES SKIP_RETURN_CODE 1)
  return()
endif()

set(fake_folder ${CMAKE_CURRENT_BINARY_DIR}/fake_cuda)
add_library(fake_cuda MODULE programs/fake_cuda.cpp)
set_target_properties(fake_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${fake_folder})
file(MAKE_DIRECTORY ${fake_folder})
foreach(name libcuda.so.1 libcublas.so.13 libcudnn.so.9)
  file(CREATE_LINK libfake_cuda.so ${fake_folder}/${name} SYMBOLIC)
endforeach()

file(GLOB op_families CONFIGURE_DEPENDS backends/ops/families/*.cpp)
add_executable(cuda_tests cuda/cuda_test.cpp cuda/declarations.cpp gpu/programs.cpp backends/ops/cases.cpp
  backends/ops/inputs.cpp ${op_families})
target_link_libraries(cuda_tests PRIVATE weft_test_main weft_test_support weft_test_options ${CMAKE_DL_LIBS})
add_dependencies(cuda_tests fake_cuda)
foreach(target fake_cuda cuda_tests)
  weft_set_options(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${WEFT_CUDA_INCLUDE_DIR} ${WEFT_CUDNN_INCLUDE_DIR})
endforeach()
weft_add_gpu_test(cuda.fake COMMAND cuda_tests ENVIRONMENT LD_LIBRARY_PATH=${fake_folder} WEFT_SWEEP_SHARE=24)
# Without its cache the system's loader knows no toolkit, so weft has to find all of NVRTC by itself.
find_program(WEFT_LOADER ld.so)
if(WEFT_LOADER)
  weft_add_gpu_test(cuda.unlisted_toolkit
    COMMAND ${WEFT_LOADER} --inhibit-cache $<TARGET_FILE:cuda_tests> "-tc=elementwise kernels*"
    ENVIRONMENT LD_LIBRARY_PATH=${fake_folder} CUDA_HOME=${WEFT_CUDA_INCLUDE_DIR}/..)
endif()
