# shellcheck shell=bash
# Installs the peers, and times opdock beside them. Sourced by ./dev, after setup.sh and python.sh.

need_peers() {
  need_packages time make
  need_venv bench "$ROOT/tests/benchmarks/peers/requirements.txt"
  need_torch "$TORCH_RELEASE"
  need_beside_torch "$TORCH_RELEASE" language-model
  # ONNX Runtime's package gives its C header; the library that is timed is the newer one from pip.
  if ! need_conda bench-libraries onednn openblas 'libtorch=*=cpu*' ||
    ! need_conda bench-ort 'onnxruntime-cpp=*=*cpu*'; then
    die "the peers come from conda-forge: install micromamba or conda"
  fi
  OPDOCK_PEER_TVM_FFI=$(echo "$CACHE"/bench/lib/python3*/site-packages/tvm_ffi)
  export OPDOCK_PEER_TVM_FFI OPDOCK_PEER_TORCH=$CACHE/bench-libraries OPDOCK_PEER_ONNXRUNTIME=$CACHE/bench-ort
}

# The arguments are those of tests/benchmarks/peers/main.py.
run_peer_benchmarks() (
  need_peers
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  stage_python "$stage"
  run_bazel build --show_result=0 \
    //tests/benchmarks/peers:{kernels,onnxruntime_once,hide_avx512.so,onednn_product.so,{torch,tvm_ffi}_calls.so}
  PYTHONPATH=$stage/site "$CACHE/bench/bin/python" "$ROOT/tests/benchmarks/peers/main.py" "$@" \
    --built "$(realpath "$ROOT/bazel-bin")/tests/benchmarks/peers" --libraries "$OPDOCK_PEER_TORCH/lib" \
    --prefix "$stage/site/opdock/prefix" --torch-python "$CACHE/pytorch-$TORCH_RELEASE/bin/python"
)
