add_executable(nile_kalman nile_kalman.cpp)
weft_set_options(nile_kalman)
target_link_libraries(nile_kalman PRIVATE weft::weft CLI11::CLI11 fmt::fmt)
