# shellcheck shell=bash
# Compares opdock's libtensorflow with TensorFlow's. Sourced by ./dev, after setup.sh.

LIBTENSORFLOW_VERSION=2.19.1
TENSORFLOW_SUITE=tests/sdk/libtensorflow
OUR_LIBTENSORFLOW=prefix/lib/opdock/tensorflow

need_libtensorflow() {
  need_conda libtensorflow "libtensorflow=$LIBTENSORFLOW_VERSION=cpu*" ||
    die "TensorFlow's C library comes from conda-forge: install micromamba or conda"
}

# conda-forge's package lacks kernels.h and ops.h, so the headers are those of the same release's wheel.
need_tensorflow_headers() {
  need_venv frameworks "$ROOT/tests/frameworks/requirements.txt"
  OPDOCK_TENSORFLOW_HEADERS=$(echo "$CACHE"/frameworks/lib/python3.*/site-packages/tensorflow/include)
  export OPDOCK_TENSORFLOW_HEADERS OPDOCK_TENSORFLOW_LIBRARIES=$CACHE/libtensorflow/lib
}

# build_tensorflow_program NAME [FLAG...]: links it to TensorFlow's library, and sets PROGRAM to it.
build_tensorflow_program() {
  need_libtensorflow
  need_tensorflow_headers
  run_bazel build --show_result=0 "${@:2}" "//$TENSORFLOW_SUITE:$1"
  PROGRAM=$(realpath "$ROOT/bazel-bin")/$TENSORFLOW_SUITE/$1
}

# run_on_library FOLDER [ARGUMENT...]: runs PROGRAM among its data, on the library in that folder.
run_on_library() {
  (cd "$PROGRAM.runfiles/opdock" && LD_LIBRARY_PATH=$1 TF_CPP_MIN_LOG_LEVEL=3 "$PROGRAM" "${@:2}")
}

tensorflow_symbols() { nm -D "$@" | grep -o ' TFE\?_[A-Za-z0-9_]*' | tr -d ' ' | sort -u; }

# One binary runs on both libraries, with nothing changed but LD_LIBRARY_PATH. Arguments go to it.
run_tensorflow_c_tests() {
  local untested
  build_tensorflow_program suite
  say "the suite on TensorFlow's library"
  run_on_library "$OPDOCK_TENSORFLOW_LIBRARIES" --gtest_brief=1 --gtest_filter='-OpdockOnly*' "$@"
  say "the suite on opdock's"
  run_on_library "$OUR_LIBTENSORFLOW" --gtest_brief=1 "$@"
  # A binding opens the library privately, by its path. Its plugins must still find it by name.
  (cd "$PROGRAM.runfiles/opdock" && python3 -c 'import ctypes, sys
load = ctypes.CDLL(sys.argv[1]).TF_LoadPluggableDeviceLibrary
load.restype = ctypes.c_void_p
sys.exit(not load(sys.argv[2].encode(), None))' \
    "$OUR_LIBTENSORFLOW/libtensorflow.so" "$TENSORFLOW_SUITE/kernel_plugin.so") ||
    die "the plugin does not load into a library that was opened by its path"
  untested=$(comm -23 \
    <(tensorflow_symbols --defined-only "$PROGRAM.runfiles/opdock/$OUR_LIBTENSORFLOW/libtensorflow.so") \
    <(tensorflow_symbols --undefined-only "$PROGRAM" "${PROGRAM%/*}/kernel_plugin.so") | xargs)
  [ -z "$untested" ] || die "the suite calls none of these: $untested"
}

# It uses the configuration of `./dev sanitize`, and so has little to build after that.
run_tensorflow_c_sanitized() {
  local config=asan-product
  [ -z "${OPDOCK_THOROUGH:-}" ] || config=asan
  build_tensorflow_program suite --config=$config
  LSAN_OPTIONS=suppressions=tests/plugins/vulkan/leaks.supp:print_suppressions=0 \
    run_on_library "$OUR_LIBTENSORFLOW" --gtest_brief=1 "$@"
}

run_tensorflow_c_benchmark() {
  local folder tool=$ROOT/../shared/tools/tf_dispatch.c
  build_tensorflow_program dispatch_benchmark
  local folders=("$OPDOCK_TENSORFLOW_LIBRARIES" "$PROGRAM.runfiles/opdock/$OUR_LIBTENSORFLOW")
  for folder in "${folders[@]}"; do run_on_library "$folder"; done
  [ -f "$tool" ] || return 0
  cc -O2 "$tool" -o "$CACHE/tf_dispatch" -ldl
  for folder in "${folders[@]}"; do
    TF_CPP_MIN_LOG_LEVEL=3 "$CACHE/tf_dispatch" "$folder/libtensorflow.so" | xargs
  done
}
