add_executable(onnx_runner runner.cpp)
weft_set_options(onnx_runner)
target_link_libraries(onnx_runner PRIVATE weft::weft)
