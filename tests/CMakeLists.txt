find_package(doctest REQUIRED)

add_library(weft_test_main OBJECT main.cpp)
target_link_libraries(weft_test_main PUBLIC doctest::doctest)

# Makes the program <folder>_tests from all that is under tests/<folder>. Tests may look into any layer.
function(weft_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  weft_set_options(${folder}_tests)
  # Test code is large and does little work itself, so it is built for compile time.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_include_directories(${folder}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${folder}_tests PRIVATE weft weft_test_main fmt::fmt)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()

foreach(folder ir jit backends lazy)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    weft_add_tests(${folder})
  endif()
endforeach()
