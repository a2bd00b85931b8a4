add_executable(nile_kalman nile_kalman.cpp)
weft_set_options(nile_kalman)
target_link_libraries(nile_kalman PRIVATE weft::weft CLI11::CLI11 fmt::fmt)

find_path(WEFT_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(WEFT_STB_LIBRARY stb REQUIRED)

file(GLOB vit_sources CONFIGURE_DEPENDS vit/*.cpp)
add_executable(vit ${vit_sources})
weft_set_options(vit)
target_include_directories(vit SYSTEM PRIVATE ${WEFT_STB_INCLUDE_DIR})
target_link_libraries(vit PRIVATE weft::weft CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${WEFT_STB_LIBRARY})
