add_executable(weft_bench cases.cpp main.cpp)
weft_set_options(weft_bench)
target_link_libraries(weft_bench PRIVATE weft::weft CLI11::CLI11 fmt::fmt)
