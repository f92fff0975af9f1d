add_library(grayhound_core OBJECT
  accumulator.cpp api.cpp binning.cpp depth.cpp dtype.cpp jpeg/huffman.cpp layout.cpp limbs.cpp
  luma.cpp moments.cpp selection.cpp srgb.cpp sum_spec.cpp)
grayhound_configure(grayhound_core)
grayhound_unity(grayhound_core)
