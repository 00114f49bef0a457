# shellcheck shell=bash
# Each file gets one framework's headers, since they bring different releases of the same libraries.
case ${1##*/} in
  jax_op.cc) printf -- '-isystem %s ' "$CACHE"/python/lib/python3*/site-packages/jaxlib/include ;;
  onnxruntime_op.cc) echo -isystem "$CACHE/onnxruntime-headers/include/onnxruntime/core/session" ;;
  tensorflow_op.cc) printf -- '-isystem %s ' "$CACHE"/frameworks/lib/python3*/site-packages/tensorflow/include ;;
  torch_op.cc) printf -- '-isystem %s ' "$CACHE"/pytorch-*/include ;;
  tvm_op.cc) printf -- '-isystem %s ' "$CACHE"/python/lib/python3*/site-packages/tvm_ffi/include ;;
esac
