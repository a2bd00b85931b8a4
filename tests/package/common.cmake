# Shared by the scripts here, each of which builds and runs the project in consumer/ as a user would. They
# are given weft's SOURCE and BUILD folders and that build's settings.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Puts the output of a command in `variable`.
function(capture variable)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY
    OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()

# Outside the checkout. A script removes it once all has passed.
capture(scratch mktemp --directory --tmpdir weft-package-XXXXXX)
message(STATUS "Working in ${scratch}")
set(consumer_build ${scratch}/consumer-build)

# The arguments go to the consumer's configure step.
function(build_and_run_consumer)
  file(COPY ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/consumer DESTINATION ${scratch})
  run(${CMAKE_COMMAND} -S ${scratch}/consumer -B ${consumer_build} -G ${GENERATOR}
    -D CMAKE_CXX_COMPILER=${COMPILER} -D CMAKE_CXX_FLAGS=${FLAGS} ${ARGN})
  run(${CMAKE_COMMAND} --build ${consumer_build})
  run(${consumer_build}/smooth)
endfunction()

# Fails if the consumer would settle for some other copy of weft on this machine.
function(build_and_run_consumer_against prefix)
  if(HAS_COMMAND)
    run(${prefix}/bin/weft info)
  endif()
  build_and_run_consumer(-D CMAKE_PREFIX_PATH=${prefix})
  load_cache(${consumer_build} READ_WITH_PREFIX "" weft_DIR)
  cmake_path(IS_PREFIX prefix ${weft_DIR} found_there)
  if(NOT found_there)
    message(FATAL_ERROR "weft was found in ${weft_DIR}, not under ${prefix}")
  endif()
endfunction()
