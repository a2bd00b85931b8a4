# What the library needs. cmake/Optional.cmake deals with what only some programs and tests need.

find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(TBB REQUIRED)

find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21 /usr/lib/llvm-22)
# LLVM's package accepts only an exact version, so the lower bound is checked here.
if(LLVM_VERSION_MAJOR LESS 19)
  set(found "${LLVM_PACKAGE_VERSION} in ${LLVM_DIR}")
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "weft needs LLVM 19 or later, but found ${found}. Install llvm-19-dev, or set LLVM_DIR.")
endif()
add_library(weft_llvm INTERFACE)
target_include_directories(weft_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
# Its static libraries, so that it can be hidden. They call zstd, whose headers weft has no use for.
if(NOT TARGET zstd::libzstd_shared)
  find_library(WEFT_ZSTD_LIBRARY NAMES zstd libzstd.so.1 REQUIRED)
  add_library(zstd::libzstd_shared INTERFACE IMPORTED)
  target_link_libraries(zstd::libzstd_shared INTERFACE ${WEFT_ZSTD_LIBRARY})
endif()
target_link_libraries(weft_llvm INTERFACE LLVMOrcJIT LLVMPasses LLVMX86CodeGen LLVMX86AsmParser LLVMAArch64CodeGen)

# Makes weft_<name> of a library that weft opens for itself alone (jit/libraries), and so does not link. Adds
# its soname to `weft_library_files` as a macro, and its path to `weft_opened_libraries`.
function(weft_find_opened name header library)
  string(TOUPPER WEFT_${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${prefix}_LIBRARY ${library} REQUIRED)
  execute_process(COMMAND ${CMAKE_OBJDUMP} --private-headers ${${prefix}_LIBRARY} OUTPUT_VARIABLE headers)
  if(NOT headers MATCHES "SONAME +([^\n]+)")
    message(FATAL_ERROR "${${prefix}_LIBRARY} is no shared library. Set ${prefix}_LIBRARY to one.")
  endif()
  cmake_path(GET ${prefix}_LIBRARY PARENT_PATH folder)
  set(weft_library_files "${weft_library_files}#define ${prefix}_FILE \"${CMAKE_MATCH_1}\"\n" PARENT_SCOPE)
  set(weft_opened_libraries ${weft_opened_libraries} ${folder}/${CMAKE_MATCH_1} PARENT_SCOPE)
  add_library(weft_${name} INTERFACE)
  target_include_directories(weft_${name} SYSTEM INTERFACE ${${prefix}_INCLUDE_DIR})
  # A folder that the loader does not search by itself becomes part of the run path.
  target_link_directories(weft_${name} INTERFACE ${folder})
  target_link_libraries(weft_${name} INTERFACE ${CMAKE_DL_LIBS})
endfunction()

weft_find_opened(onednn oneapi/dnnl/dnnl.h dnnl)
weft_find_opened(sleef sleef.h sleef)
weft_find_opened(hwloc hwloc.h hwloc)
weft_find_opened(libzip zip.h zip)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/layers/jit/library_files.h CONTENT "#pragma once\n${weft_library_files}")
list(JOIN weft_opened_libraries "\n" lines)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/opened_libraries.txt CONTENT "${lines}\n")

# Only its headers. All GPU libraries are opened at run time.
find_path(WEFT_OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
add_library(weft_opencl INTERFACE)
target_include_directories(weft_opencl SYSTEM INTERFACE ${WEFT_OPENCL_INCLUDE_DIR})
