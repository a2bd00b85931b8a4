# Commits the source tree, as it is now, to a new repository, and uses that through FetchContent.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

find_program(git git REQUIRED)
# Neither the user's settings nor, in a hook, the user's repository may take part.
set(ENV{GIT_CONFIG_GLOBAL} /dev/null)
capture(repository_variables ${git} rev-parse --local-env-vars)
string(REPLACE "\n" ";" repository_variables ${repository_variables})
foreach(variable IN LISTS repository_variables)
  unset(ENV{${variable}})
endforeach()

set(repository ${scratch}/weft.git)
run(${git} init --quiet --bare --initial-branch=main ${repository})
cmake_path(RELATIVE_PATH BUILD BASE_DIRECTORY ${SOURCE} OUTPUT_VARIABLE build_in_source)
file(WRITE ${repository}/info/exclude "/${build_in_source}/\n")
set(git_on_source ${git} -C ${SOURCE} --git-dir=${repository} --work-tree=${SOURCE})
run(${git_on_source} add --all)
run(${git_on_source} -c user.name=test -c user.email= commit --quiet --message "The source tree")

if(CCACHE)
  set(ENV{CMAKE_CXX_COMPILER_LAUNCHER} ${CCACHE})
  set(ENV{CCACHE_BASEDIR} ${scratch})
endif()
# With no build type nothing is optimised, which keeps the build short.
build_and_run_consumer(-D WEFT_URL=file://${repository} -D CMAKE_BUILD_TYPE= -D LLVM_DIR=${LLVM_DIR})

foreach(extra _deps/weft-build/tests _deps/weft-build/samples _deps/weft-build/bench CPackConfig.cmake)
  if(EXISTS ${consumer_build}/${extra})
    message(FATAL_ERROR "The user asked for the library alone, but got ${extra}")
  endif()
endforeach()

file(REMOVE_RECURSE ${scratch})
