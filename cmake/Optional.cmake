# Configuring needs only what the library needs. A program or a test that lacks a package of its own stays in the
# build as one that fails, and says what to install.

# Sets `variable` to the message about those PACKAGEs whose condition is false, or to nothing:
#   weft_find_missing(missing WEFT_STB_LIBRARY libstb-dev ICU_FOUND libicu-dev)
function(weft_find_missing variable)
  set(packages "")
  while(ARGN)
    list(POP_FRONT ARGN condition package)
    if(NOT ${condition})
      list(APPEND packages ${package})
    endif()
  endwhile()
  list(REMOVE_DUPLICATES packages)
  list(JOIN packages " " packages)
  if(packages)
    set(packages "needs what Debian calls ${packages}. Install that, and configure again.")
  endif()
  set(${variable} "${packages}" PARENT_SCOPE)
endfunction()

set(weft_refuse ${CMAKE_CURRENT_LIST_DIR}/refuse.cmake)

# A target that fails when it is asked for by name.
function(weft_add_missing_program target missing)
  message(STATUS "${target} ${missing}")
  add_custom_target(${target} COMMAND ${CMAKE_COMMAND} "-DCAUSE=${target} ${missing}" -P ${weft_refuse} VERBATIM)
endfunction()

# A test that fails.
function(weft_add_missing_test name missing)
  message(STATUS "The test ${name} ${missing}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} "-DCAUSE=The test ${name} ${missing}" -P ${weft_refuse})
endfunction()
