# Configures the project where only the demo's packages can be found, and checks that the demo is a target
# there, and that the tests fail.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

run(${CMAKE_CURRENT_LIST_DIR}/demo-root ${scratch}/root)
set(build ${scratch}/build)
run(${CMAKE_COMMAND} -S ${SOURCE} --preset release -B ${build} --log-level=WARNING
  -D CMAKE_FIND_ROOT_PATH=${scratch}/root -D CMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER
  -D CMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY -D CMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY
  -D CMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY)
capture(commands ninja -C ${build} -t commands nile_kalman)
if(NOT commands MATCHES "-O2[^\n]* -o samples/nile_kalman")
  message(FATAL_ERROR "The demo is not an optimised program:\n${commands}")
endif()

execute_process(COMMAND ${CMAKE_CTEST_COMMAND} --test-dir ${build} --output-on-failure -E "^package"
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status EQUAL 0 OR NOT output MATCHES "doctest-dev")
  message(FATAL_ERROR "Without doctest, the tests must fail and name it:\n${output}")
endif()

file(REMOVE_RECURSE ${scratch})
