#!/usr/bin/env bash
# Cross-compiles the runtime, and compares its kernels with TensorFlow's under qemu-user: some ops, or
# all with OPDOCK_THOROUGH=1.
set -euo pipefail
# shellcheck source=tests/install/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
need_venv frameworks "$ROOT/tests/frameworks/requirements.txt"
# The links in the checkout stay those of the native build.
flags=(--config=aarch64 --experimental_convenience_symlinks=ignore)

# A native build on aarch64 has the same platform, and so the same actions.
run_bazel aquery "${flags[@]}" --noinclude_artifacts \
  'mnemonic(CppCompile, deps(//:prefix + (tests(//tests/...) except attr(tags, manual, //tests/...))))' \
  >"$WORK/actions.txt"
grep -q 'plugins/cpu/portable/' "$WORK/actions.txt" || die "the query found no kernels"
! grep -E -m 5 -e '-m(avx|fma|sse)|plugins/cpu/vector/|cuda/driver/threads' "$WORK/actions.txt" ||
  die "an aarch64 build would compile that"

run_bazel build "${flags[@]}" --show_result=0 //:runtime
built=$(run_bazel info "${flags[@]}" output_path)
built=$(echo "$built"/*-opt-aarch64/bin/runtime)
mkdir "$WORK/bin"
printf '#!/usr/bin/env bash\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu %q "$@"\n' "$built/bin/opdock" \
  >"$WORK/bin/opdock"
chmod +x "$WORK/bin/opdock"

"$ROOT/sdk/model/examples/digits/demo.sh" "$WORK/bin/opdock" | grep 'On cpu, the model reads 6,'
suite=$ROOT/tests/frameworks/test_kernels.py
chosen=("$suite::test_results_match["{Cast,FloorDiv,MatMul,Conv2D,Softmax,Sum,StridedSlice,TopKV2}"-portable]")
[ -z "${OPDOCK_THOROUGH:-}" ] || chosen=("$suite::test_results_match")
OPDOCK_PREFIX=$WORK "$CACHE/frameworks/bin/python" -m pytest -q -p no:cacheprovider "${chosen[@]}"
