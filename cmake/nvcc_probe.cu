// An nvcc that can compile this as C++20 is new enough, and gets on with the system's compiler and
// C library, whose headers it includes by itself.

__global__ void probe() {}
