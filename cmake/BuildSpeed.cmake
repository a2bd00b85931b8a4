# Uses ccache and mold where they are installed, unless the user has chosen otherwise.

find_program(WEFT_CCACHE ccache)
if(WEFT_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory ccache hashes relative paths, so clones in other folders share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${WEFT_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold WEFT_USE_MOLD)
if(WEFT_USE_MOLD AND NOT CMAKE_LINKER_TYPE AND NOT CMAKE_EXE_LINKER_FLAGS MATCHES -fuse-ld)
  add_link_options(-fuse-ld=mold)
endif()
