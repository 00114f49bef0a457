// What the libraries that wrap a peer's calls export. Each function adds {1, 2, 3, 4} to
// {10, 11, 12, 13} `count` times, and returns the last element of the last sum.
#ifndef TESTS_BENCHMARKS_PEERS_CALLS_H_
#define TESTS_BENCHMARKS_PEERS_CALLS_H_

extern "C" {
float tvm_ffi_held(int count);
float tvm_ffi_by_name(int count);
float torch_add(int count);
}

#endif  // TESTS_BENCHMARKS_PEERS_CALLS_H_
