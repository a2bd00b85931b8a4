add_library(weft_bench_main OBJECT main.cpp)
weft_set_options(weft_bench_main)
target_link_libraries(weft_bench_main PUBLIC weft::weft PRIVATE CLI11::CLI11 fmt::fmt)

add_executable(weft_bench cases.cpp fft_cases.cpp loop_cases.cpp solver_cases.cpp spectra_cases.cpp)
weft_set_options(weft_bench)
target_link_libraries(weft_bench PRIVATE weft_bench_main)

foreach(program overheads growth sweep)
  add_executable(weft_${program} ${program}.cpp)
  weft_set_options(weft_${program})
  target_link_libraries(weft_${program} PRIVATE weft::weft CLI11::CLI11 fmt::fmt)
endforeach()

# A yardstick is optimised whatever the build type. GCC's tuning for some processors splits vector stores.
set(yardstick_options -O3 -march=native -mtune=generic -ffp-contract=fast -fno-math-errno)

add_executable(weft_limits EXCLUDE_FROM_ALL limits.cpp)
weft_set_options(weft_limits)
target_compile_options(weft_limits PRIVATE ${yardstick_options})
target_link_libraries(weft_limits PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  file(GLOB by_hand_sources CONFIGURE_DEPENDS by_hand/*.cpp)
  add_executable(weft_by_hand EXCLUDE_FROM_ALL ${by_hand_sources})
  weft_set_options(weft_by_hand)
  # The AVX-512 headers of GCC 12 leave vectors undefined on purpose, and it then warns of them.
  target_compile_options(weft_by_hand PRIVATE ${yardstick_options}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  target_compile_definitions(weft_by_hand PRIVATE EIGEN_NO_DEBUG EIGEN_DONT_PARALLELIZE)
  target_link_libraries(weft_by_hand PRIVATE weft_bench_main Eigen3::Eigen OpenMP::OpenMP_CXX)
endif()
