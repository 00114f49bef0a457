# shellcheck shell=bash
for folder in "$CACHE"/{frameworks,python}/lib/python3*/site-packages/{tensorflow,jaxlib,tvm_ffi}/include \
  "$CACHE"/pytorch-*/include "$CACHE/onnxruntime-headers/include/onnxruntime/core/session"; do
  [ ! -d "$folder" ] || echo -isystem "$folder"
done
