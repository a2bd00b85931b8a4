# Installs the build in BUILD, checks that no dependency shows in the package, and then builds and runs
# the project in consumer/ against it.

set(scratch ${BUILD}/tests/package)
file(REMOVE_RECURSE ${scratch})

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --config "${CONFIG}" --prefix ${scratch}/installed)
# A package must not depend on the place where it was installed.
set(prefix ${scratch}/moved)
file(RENAME ${scratch}/installed ${prefix})

# Dependencies live on the compiler's own search path, so a leak would not stop the consumer's build.
file(GLOB_RECURSE headers ${prefix}/*.h)
foreach(header IN LISTS headers)
  file(STRINGS ${header} includes REGEX "^ *# *include")
  list(FILTER includes EXCLUDE REGEX "include (<[a-z_]+>|[<\"]weft/)")
  if(includes)
    message(FATAL_ERROR "${header} reaches beyond weft and the standard library: ${includes}")
  endif()
endforeach()

file(GLOB_RECURSE configs ${prefix}/*.cmake)
foreach(config IN LISTS configs)
  file(STRINGS ${config} links REGEX "(INTERFACE|IMPORTED)_LINK_")
  if(links)
    message(FATAL_ERROR "${config} passes a link requirement to the user: ${links}")
  endif()
endforeach()

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${scratch}/consumer -G ${GENERATOR}
  -D CMAKE_PREFIX_PATH=${prefix} -D CMAKE_CXX_COMPILER=${COMPILER} -D CMAKE_CXX_FLAGS=${FLAGS})
run(${CMAKE_COMMAND} --build ${scratch}/consumer)
run(${scratch}/consumer/smooth)
