# The installed command. It sees the public headers alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_command ${sources})
weft_set_options(weft_command)
target_link_libraries(weft_command PRIVATE weft::weft CLI11::CLI11 fmt::fmt)
target_compile_definitions(weft_command PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

# It finds the library by a relative path, so that the installed folder can be moved.
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weft_command PROPERTIES
  OUTPUT_NAME weft
  INSTALL_RPATH "$ORIGIN/${library_from_command}"
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS weft_command)
