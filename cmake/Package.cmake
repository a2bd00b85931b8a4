# Installs the library, its public headers and the files that find_package(weft) reads.
# `cpack` puts the same files in a Debian package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)

# Before 1.0 a minor release may break the ABI, so the soname and the version check both include it.
set_target_properties(weft PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS weft EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ir/include/ lazy/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  DESTINATION ${package_dir})

# A project that embeds weft may have a package of its own.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The weft authors")
  set(CPACK_PACKAGE_DESCRIPTION "The shared library, its C++20 headers, its CMake package and the command weft.")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  # Depends is read from the library itself, so it names the versions that this build was linked with.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # It cannot see those that are opened at run time.
  foreach(library IN LISTS weft_opened_libraries)
    cmake_path(GET library FILENAME soname)
    list(APPEND sonames "*/${soname}")
  endforeach()
  execute_process(COMMAND dpkg-query --search ${sonames} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")
  list(FILTER owners EXCLUDE REGEX "^$")
  list(JOIN owners ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0-pthread | liblapack.so.3")
  # Lets the packages of programs that use weft find their dependency on it in the same way.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
