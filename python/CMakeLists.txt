# The module weft._core. The component `python` installs it, with the library beside it, in the folder `weft`.

if(WEFT_PYTHON)
  set(Python_EXECUTABLE ${WEFT_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(weft_python NB_SUPPRESS_WARNINGS ${sources})
weft_set_options(weft_python)
# As for a layer, a link to its own folder is all that it sees beyond the public headers.
set(root ${PROJECT_BINARY_DIR}/layers/python)
file(MAKE_DIRECTORY ${root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/python SYMBOLIC)
target_include_directories(weft_python PRIVATE ${root})
target_link_libraries(weft_python PRIVATE weft::weft ${CMAKE_DL_LIBS})
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH $ORIGIN)
# A RUNPATH would hide the interpreter's own RPATH. Under conda the system's C++ runtime would then be loaded, which is
# too old for a PyTorch that is imported later.
target_link_options(weft_python PRIVATE LINKER:--disable-new-dtags)

if(SKBUILD)
  # A wheel has no links, so the library is one file that is named as its soname is.
  get_target_property(soversion weft SOVERSION)
  set_target_properties(weft PROPERTIES VERSION ${soversion})
else()
  set_target_properties(weft_python PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
install(TARGETS weft_python weft LIBRARY DESTINATION weft COMPONENT python NAMELINK_SKIP EXCLUDE_FROM_ALL)
