cmake_minimum_required(VERSION 3.16)
project(smooth CXX)

add_library(smooth SHARED src/smooth.cpp)
target_include_directories(smooth PUBLIC src)

find_package(benchmark REQUIRED)
add_executable(benchmarks bench/benchmarks.cpp)
target_link_libraries(benchmarks smooth benchmark::benchmark)
