# Gives `target` the project's language level, warnings and compile units.
function(weft_set_options target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
  # Clang's -Wconversion would otherwise include sign conversions, which GCC's leaves out.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-sign-conversion
    $<$<BOOL:${WEFT_WERROR}>:-Werror>)
  weft_group_by_folder(${target})
endfunction()

# Makes the object library weft_<folder>. Its include path holds a link to its own folder, and those
# of the layers it USES, but not the project's root: an include that points the wrong way fails.
function(weft_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" USES)
  set(source ${PROJECT_SOURCE_DIR}/${folder})
  set(root ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${source} ${root}/${folder} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source}/*.cpp)

  add_library(weft_${folder} OBJECT ${sources})
  weft_set_options(weft_${folder})
  set_target_properties(weft_${folder} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Recording reads thread-local state for every op. There is little of it, so dlopen still finds it room.
  target_compile_options(weft_${folder} PRIVATE
    -fno-semantic-interposition -fno-plt -ftls-model=initial-exec -ffp-contract=off)
  target_include_directories(weft_${folder} PUBLIC ${root})
  if(EXISTS ${source}/include)
    target_include_directories(weft_${folder} PUBLIC ${source}/include)
  endif()
  target_link_libraries(weft_${folder} PUBLIC ${layer_USES})
endfunction()
