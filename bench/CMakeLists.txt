add_library(weft_bench_main OBJECT main.cpp)
weft_set_options(weft_bench_main)
target_link_libraries(weft_bench_main PUBLIC weft::weft PRIVATE CLI11::CLI11 fmt::fmt)

add_executable(weft_bench cases.cpp loop_cases.cpp)
weft_set_options(weft_bench)
target_link_libraries(weft_bench PRIVATE weft_bench_main)
