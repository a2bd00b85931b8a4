cmake_minimum_required(VERSION 3.25)
project(smooth LANGUAGES CXX)

find_package(weft 0.1 REQUIRED)

add_executable(smooth smooth.cpp)
target_link_libraries(smooth PRIVATE weft::weft)
