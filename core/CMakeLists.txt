add_library(grayhound_core OBJECT
  accumulator.cpp api.cpp axis_walk.cpp binning.cpp depth.cpp dtype.cpp figures.cpp
  jpeg/huffman.cpp layout.cpp luma.cpp moments.cpp packing.cpp selection.cpp srgb.cpp strided_copy.cpp sum_spec.cpp table.cpp)
grayhound_configure(grayhound_core)
grayhound_unity(grayhound_core)
