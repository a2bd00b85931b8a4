include_directories(.)

add_executable(nile_kalman nile_kalman.cpp)
weft_set_options(nile_kalman)
target_link_libraries(nile_kalman PRIVATE weft::weft CLI11::CLI11 fmt::fmt)

add_executable(message_passing message_passing.cpp)
weft_set_options(message_passing)
target_link_libraries(message_passing PRIVATE weft::weft CLI11::CLI11 fmt::fmt)

add_executable(state_space state_space.cpp)
weft_set_options(state_space)
target_link_libraries(state_space PRIVATE weft::weft CLI11::CLI11 fmt::fmt)

add_executable(train_gru train_gru.cpp)
weft_set_options(train_gru)
target_link_libraries(train_gru PRIVATE weft::weft CLI11::CLI11 fmt::fmt)

# What the samples that run a pretrained model share.
file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(samples_common STATIC ${common_sources})
weft_set_options(samples_common)
target_link_libraries(samples_common PUBLIC weft::weft CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

find_path(WEFT_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(WEFT_STB_LIBRARY stb REQUIRED)

file(GLOB vit_sources CONFIGURE_DEPENDS vit/*.cpp)
add_executable(vit ${vit_sources})
weft_set_options(vit)
target_include_directories(vit SYSTEM PRIVATE ${WEFT_STB_INCLUDE_DIR})
target_link_libraries(vit PRIVATE samples_common ${WEFT_STB_LIBRARY})

find_package(ICU REQUIRED COMPONENTS i18n uc)

file(GLOB gpt2_sources CONFIGURE_DEPENDS gpt2/*.cpp)
add_executable(gpt2 ${gpt2_sources})
weft_set_options(gpt2)
target_link_libraries(gpt2 PRIVATE samples_common ICU::i18n ICU::uc)

file(GLOB co2_smoother_sources CONFIGURE_DEPENDS co2_smoother/*.cpp)
add_executable(co2_smoother ${co2_smoother_sources})
weft_set_options(co2_smoother)
target_compile_definitions(co2_smoother PRIVATE MAUNA_LOA_CO2="${CMAKE_CURRENT_SOURCE_DIR}/co2_smoother/co2.npy")
target_link_libraries(co2_smoother PRIVATE weft::weft CLI11::CLI11 fmt::fmt)

file(GLOB transducer_sources CONFIGURE_DEPENDS transducer/*.cpp)
add_executable(transducer ${transducer_sources})
weft_set_options(transducer)
target_compile_definitions(transducer PRIVATE TRANSDUCER_DEMO="${CMAKE_CURRENT_SOURCE_DIR}/transducer/demo")
target_link_libraries(transducer PRIVATE weft::weft CLI11::CLI11 fmt::fmt)
