add_library(grayhound_cpu OBJECT axes.cpp backend.cpp gray.cpp histogram.cpp host_api.cpp
  moments.cpp reduce.cpp short_sums.cpp sliced_histogram.cpp sum.cpp wide_histogram.cpp
  count_table.cpp float_columns.cpp lane_sums.cpp moment_table.cpp pick.cpp valid.cpp value_table.cpp)
grayhound_configure(grayhound_cpu)
target_link_libraries(grayhound_cpu PRIVATE grayhound_highway)

# Only the code that reads files needs these.
add_library(grayhound_cpu_pictures STATIC EXCLUDE_FROM_ALL resample.cpp resizer.cpp tensor.cpp)
grayhound_configure(grayhound_cpu_pictures)
target_link_libraries(grayhound_cpu_pictures PUBLIC grayhound_base PRIVATE grayhound_highway)
