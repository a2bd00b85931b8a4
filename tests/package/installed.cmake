# Installs the build, checks that no dependency shows in the package, and uses it.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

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

build_and_run_consumer_against(${prefix})
file(REMOVE_RECURSE ${scratch})
