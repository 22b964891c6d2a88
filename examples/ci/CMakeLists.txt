cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "A plain number includes PTX; 90-real does not")
project(histogram LANGUAGES CXX CUDA)

add_library(histogram SHARED histogram.cu)
target_compile_options(histogram PRIVATE -lineinfo)

enable_testing()
add_executable(histogram_test histogram_test.cpp)
target_link_libraries(histogram_test histogram)
foreach(size 0 1 1000 100000)
  add_test(NAME histogram_${size} COMMAND histogram_test ${size})
endforeach()
