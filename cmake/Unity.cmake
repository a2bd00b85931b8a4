# Most of a small file's compile time goes to the standard headers, so the sources of a folder are
# compiled as one unit. -DCMAKE_UNITY_BUILD=OFF compiles them apart, which suits editing one file.

if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# Groups the sources of `target` by folder, two levels deep: all that includes LLVM is in backends/cpu or
# below it, and pays for its headers once. A large folder is split evenly, to keep every core busy.
function(weft_group_by_folder target)
  set(largest_unit 16)
  get_target_property(sources ${target} SOURCES)
  set(folders "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(REGEX MATCH "^[^/]+(/[^/]+)?" folder ${folder})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    list(APPEND sources_in_${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)

  foreach(folder IN LISTS folders)
    list(LENGTH sources_in_${folder} count)
    if(count EQUAL 1)
      continue()
    endif()
    math(EXPR units "(${count} + ${largest_unit} - 1) / ${largest_unit}")
    set(position 0)
    foreach(source IN LISTS sources_in_${folder})
      math(EXPR unit "${position} * ${units} / ${count}")
      math(EXPR position "${position} + 1")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${unit})
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()
