cmake_minimum_required(VERSION 3.25)
project(smooth LANGUAGES CXX)

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(smooth smooth.cpp)
target_link_libraries(smooth PRIVATE weft::weft)
