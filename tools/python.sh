# shellcheck shell=bash
# Builds, tests and times the Python package. Sourced by ./dev, after setup.sh.

# PyPI's PyTorch brings gigabytes of CUDA libraries, so it comes from conda-forge. Its Python is
# newer than Debian's, which shows that one wheel serves both.
TORCH_RELEASE=2.13.0
OLDEST_TORCH_RELEASE=2.10.0
OLDEST_ONNXRUNTIME_RELEASE=1.24.4

need_torch() {
  need_conda "pytorch-$1" "pytorch=$1=cpu_generic*" python=3.12 numpy pytest ||
    die "the tests take PyTorch from conda-forge: install micromamba or conda"
}

# need_beside_torch RELEASE NAME: installs tests/sdk/python/NAME-requirements.txt.
need_beside_torch() {
  local prefix=$CACHE/pytorch-$1 requirements=$ROOT/tests/sdk/python/$2-requirements.txt
  ! cmp -s "$requirements" "$prefix/.$2-requirements" || return 0
  say "installing $requirements into $prefix"
  "$prefix/bin/python" -m pip install -q --root-user-action=ignore -r "$requirements" >&2
  cp "$requirements" "$prefix/.$2-requirements"
}

# conda-forge's build of Python lacks some of `os`. This one is of Debian's release, so it can use
# the packages of that one, and TensorFlow is installed once.
need_tensorflow_on_conda_python() {
  local release packages
  release=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  packages=lib/python$release/site-packages
  need_conda conda-python "python=$release" ||
    die "the tests need conda-forge's Python: install micromamba or conda"
  echo "$CACHE/frameworks/$packages" >"$CACHE/conda-python/$packages/frameworks.pth"
}

# It goes before the newest release on the path.
need_oldest_onnxruntime() {
  local folder=$CACHE/onnxruntime-$OLDEST_ONNXRUNTIME_RELEASE
  [ ! -e "$folder/.complete" ] || return 0
  "$CACHE/python/bin/pip" install -q --disable-pip-version-check --no-compile --no-deps --upgrade \
    --target "$folder" "onnxruntime==$OLDEST_ONNXRUNTIME_RELEASE" >&2
  touch "$folder/.complete"
}

# All that the tests download, except models. It needs no build, so it can run beside one.
need_python_environments() {
  local packages
  need_venv wheel "$ROOT/sdk/python/build-requirements.txt"
  need_venv frameworks "$ROOT/tests/frameworks/requirements.txt"
  # This one sees the packages of that one, so TensorFlow is installed once.
  packages=$(cd "$CACHE/frameworks" && echo lib/python3*/site-packages)
  # It is made first, or it would find that one's pip and get none of its own.
  [ -x "$CACHE/python/bin/pip" ] || python3 -m venv "$CACHE/python"
  echo "$CACHE/frameworks/$packages" >"$CACHE/python/$packages/frameworks.pth"
  need_venv python "$ROOT/tests/sdk/python/requirements.txt"
  need_torch "$TORCH_RELEASE"
  need_beside_torch "$TORCH_RELEASE" torch
  need_beside_torch "$TORCH_RELEASE" opinfo
  need_tensorflow_on_conda_python
  need_oldest_onnxruntime
  need_onnxruntime_headers
}

# What the wheel's build backend adds to the package's Python.
install_package_files() {
  local folder=$1 built=$ROOT/bazel-bin/sdk
  need_packages python3-dev
  install_into "$folder/prefix"
  rm -rf -- "$folder/prefix/lib/opdock/tensorflow"
  # A manylinux wheel may not link to the system's OpenBLAS, and a copy would be larger than the wheel.
  [ -z "${OPDOCK_MANYLINUX:-}" ] || rm -- "$folder/prefix/lib/opdock/plugins/openblas.so"
  build_product //sdk/python:libraries
  install -m 755 -t "$folder" -- "$built/python/_native.abi3.so" \
    "$built"/frameworks/libopdock_{bridges,tensorflow_trigger}.so
}

# build_wheel FOLDER: sets WHEEL to the file.
build_wheel() {
  mkdir -p -- "$1"
  local folder
  folder=$(realpath -- "$1")
  need_venv wheel "$ROOT/sdk/python/build-requirements.txt"
  # With something built, the backend takes the checkout for one that stays.
  build_prefix
  (cd "$ROOT" && "$CACHE/wheel/bin/hatchling" build --target wheel --directory "$folder")
  WHEEL=$folder/opdock-$(release)-cp311-abi3-linux_$(uname -m).whl
}

# Fills FOLDER with the wheel, the same installed in FOLDER/site, and in FOLDER/plugins the tests'
# plugins, built from what the wheel holds.
stage_python() {
  local folder=$1 prefix=$1/site/opdock/prefix example source
  need_packages make
  rm -rf -- "$folder"/{site,plugins}
  build_wheel "$folder"
  "$CACHE/wheel/bin/pip" install -q --disable-pip-version-check --no-index --no-deps \
    --target "$folder/site" "$WHEEL"
  mkdir -m 755 "$folder/plugins"
  for example in rms_norm llm; do
    cp -r "$prefix/share/opdock/examples/$example" "$folder/plugins/source"
    make -s -C "$folder/plugins/source" OPDOCK_PREFIX="$(realpath "$prefix")"
    mv "$folder/plugins/source/$example.so" "$folder/plugins"
    rm -r "$folder/plugins/source"
  done
  for source in "$ROOT"/tests/sdk/{python/plugins/*,isolate/accidents}.c; do
    cc -shared -fPIC -O2 -Wall -Wextra -Werror -I "$prefix/include" "$source" \
      "$prefix/lib/libopdock_sdk.a" -Wl,--exclude-libs,ALL -lm -o "$folder/plugins/$(basename "$source" .c).so"
  done
}

# with_staged_python FUNCTION ARG...: calls it with the staged folder in OPDOCK_TEST_STAGE. It is
# the last thing that the shell does.
with_staged_python() {
  need_python_environments
  OPDOCK_TEST_STAGE=$(mktemp -d)
  trap 'rm -rf "$OPDOCK_TEST_STAGE"' EXIT
  stage_python "$OPDOCK_TEST_STAGE"
  export OPDOCK_TEST_STAGE PYTHONPATH=$OPDOCK_TEST_STAGE/site TF_CPP_MIN_LOG_LEVEL=2
  export OPDOCK_TEST_TORCH_PYTHON=$CACHE/pytorch-$TORCH_RELEASE/bin/python
  export OPDOCK_TEST_ONNXRUNTIME_INCLUDE=$CACHE/onnxruntime-headers/include/onnxruntime/core/session
  cd "$ROOT/tests/sdk/python" || exit
  "$@"
}

# pytest_in ENVIRONMENT ARG...: a selection that matches nothing there is no failure.
pytest_in() {
  "$CACHE/$1/bin/python" -m pytest -q -p no:cacheprovider "${@:2}" || [ $? -eq 5 ]
}

# PyTorch's environment runs beside the others.
run_staged_tests() {
  local status=0 torch_tests log=$OPDOCK_TEST_STAGE/torch.txt
  run_bazel build --show_result=0 //tests/plugins/cuda:test_driver
  if [ -n "${OPDOCK_THOROUGH:-}" ]; then
    need_beside_torch "$TORCH_RELEASE" language-model
    need_venv tvm "$ROOT/tests/sdk/python/tvm-requirements.txt"
    export OPDOCK_TEST_TVM_PYTHON=$CACHE/tvm/bin/python
  fi
  pytest_in "pytorch-$TORCH_RELEASE" ../frameworks/{pytorch,jax} "$@" >"$log" 2>&1 &
  torch_tests=$!
  pytest_in python . ../frameworks/{jax,tensorflow} "$@" || status=1
  # These use Vulkan, whose software driver crashes on the LLVM that TensorFlow exports.
  pytest_in python ../frameworks/onnxruntime "$@" || status=1
  PYTHONPATH=$PYTHONPATH:$CACHE/onnxruntime-$OLDEST_ONNXRUNTIME_RELEASE \
    pytest_in python ../frameworks/onnxruntime "$@" || status=1
  pytest_in conda-python ../frameworks/tensorflow "$@" || status=1
  wait "$torch_tests" || status=1
  cat "$log"
  if [ -n "${OPDOCK_THOROUGH:-}" ]; then
    need_torch "$OLDEST_TORCH_RELEASE"
    need_beside_torch "$OLDEST_TORCH_RELEASE" opinfo
    need_beside_torch "$OLDEST_TORCH_RELEASE" language-model
    pytest_in "pytorch-$OLDEST_TORCH_RELEASE" ../frameworks/pytorch "$@" || status=1
  fi
  return "$status"
}

# ONNX Runtime's wheel has no headers.
need_onnxruntime_headers() { need_conda onnxruntime-headers --no-deps onnxruntime-cpp=1.24.2; }

# Compares our declarations of other projects' C APIs with their real headers. It builds nothing.
run_declaration_checks() {
  need_packages clang
  need_python_environments
  OPDOCK_DEV_CACHE=$CACHE OPDOCK_TORCH_RELEASE=$TORCH_RELEASE "$CACHE/python/bin/python" -m pytest -q \
    -p no:cacheprovider --noconftest "$ROOT/tests/sdk/frameworks/declarations" "$@"
}

run_staged_benchmarks() {
  local framework
  export OPDOCK_DEV_CACHE=$CACHE
  "$CACHE/python/bin/python" ../frameworks/benchmark/eager_benchmark.py
  "$CACHE/pytorch-$TORCH_RELEASE/bin/python" ../frameworks/benchmark/bridge_benchmark.py torch
  "$CACHE/pytorch-$TORCH_RELEASE/bin/python" ../frameworks/benchmark/cache_benchmark.py
  "$CACHE/pytorch-$TORCH_RELEASE/bin/python" ../frameworks/benchmark/accelerate_benchmark.py
  for framework in tensorflow jax onnxruntime; do
    "$CACHE/python/bin/python" ../frameworks/benchmark/bridge_benchmark.py "$framework"
  done
}

run_python_tests() { with_staged_python run_staged_tests "$@"; }

run_staged_faults() {
  cd "$1" || exit
  PREFIX=$OPDOCK_TEST_STAGE/site/opdock/prefix PYTHON=$CACHE/python/bin/python \
    TORCH_PYTHON=$CACHE/pytorch-$TORCH_RELEASE/bin/python ./run "${@:2}"
}

# run_faults FOLDER CHECK...: calls FOLDER/run on the wheel, with checks that are named from FOLDER,
# as in `run_faults ../shared/faults bridges calls`. The caller has sourced package.sh too.
run_faults() (with_staged_python run_staged_faults "$(realpath -- "$1")" "${@:2}")

run_python_benchmarks() { with_staged_python run_staged_benchmarks; }
