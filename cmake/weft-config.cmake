# Defines weft::weft. The library's dependencies are private to it, so there is nothing else to find.
include(${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake)
