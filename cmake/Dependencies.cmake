find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(TBB REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21 /usr/lib/llvm-22)
# LLVM's package accepts only an exact version, so the lower bound is checked here.
if(LLVM_VERSION_MAJOR LESS 19)
  set(found "${LLVM_PACKAGE_VERSION} in ${LLVM_DIR}")
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "weft needs LLVM 19 or later, but found ${found}. Install llvm-19-dev, or set LLVM_DIR.")
endif()
add_library(weft_llvm INTERFACE)
target_include_directories(weft_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
# By its real path. Debian's link to it belongs to the development package, and an installed weft that
# searched there would hide from dpkg-shlibdeps which package it needs.
get_target_property(weft_llvm_link LLVM LOCATION)
file(REAL_PATH ${weft_llvm_link} weft_llvm_library)
target_link_libraries(weft_llvm INTERFACE ${weft_llvm_library})

# Found by file, since oneDNN's own CMake package demands an OpenCL SDK that weft does not use.
find_path(WEFT_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(WEFT_ONEDNN_LIBRARY dnnl REQUIRED)
add_library(weft_onednn INTERFACE)
target_include_directories(weft_onednn SYSTEM INTERFACE ${WEFT_ONEDNN_INCLUDE_DIR})
target_link_libraries(weft_onednn INTERFACE ${WEFT_ONEDNN_LIBRARY} ${OpenMP_CXX_LIBRARIES})

# Only its headers. All GPU libraries are opened at run time.
find_path(WEFT_OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
add_library(weft_opencl INTERFACE)
target_include_directories(weft_opencl SYSTEM INTERFACE ${WEFT_OPENCL_INCLUDE_DIR})

find_path(WEFT_SLEEF_INCLUDE_DIR sleef.h REQUIRED)
find_library(WEFT_SLEEF_LIBRARY sleef REQUIRED)
add_library(weft_sleef INTERFACE)
target_include_directories(weft_sleef SYSTEM INTERFACE ${WEFT_SLEEF_INCLUDE_DIR})
target_link_libraries(weft_sleef INTERFACE ${WEFT_SLEEF_LIBRARY} ${CMAKE_DL_LIBS})

# Found by file, since libzip's own CMake package demands its command-line tools, which Debian ships apart.
find_path(WEFT_LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(WEFT_LIBZIP_LIBRARY zip REQUIRED)
add_library(weft_libzip INTERFACE)
target_include_directories(weft_libzip SYSTEM INTERFACE ${WEFT_LIBZIP_INCLUDE_DIR})
target_link_libraries(weft_libzip INTERFACE ${WEFT_LIBZIP_LIBRARY})

# Only ONNX's protobuf messages. Its checker and its schemas know no opset newer than the distribution.
if(WEFT_BUILD_ONNX)
  find_package(Protobuf REQUIRED)
  find_path(WEFT_ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
  find_library(WEFT_ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
  add_library(weft_onnx_messages INTERFACE)
  target_include_directories(weft_onnx_messages SYSTEM INTERFACE ${WEFT_ONNX_INCLUDE_DIR})
  target_compile_definitions(weft_onnx_messages INTERFACE ONNX_ML ONNX_NAMESPACE=onnx)
  target_link_libraries(weft_onnx_messages INTERFACE ${WEFT_ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
endif()
