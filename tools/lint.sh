# shellcheck shell=bash
# The formatters, linters and type checks. Sourced by ./dev, after setup.sh.

BUILDIFIER_VERSION=8.5.1

# of_kind PATTERN COMMAND...: runs the command on those of FILES that match, if any do.
of_kind() {
  local pattern=$1 file matching=()
  shift
  for file in "${FILES[@]}"; do
    [[ ! $file =~ $pattern ]] || matching+=("$file")
  done
  [ ${#matching[@]} -eq 0 ] || "$@" "${matching[@]}" || FAILED=1
}

# The flags that Bazel gives a file, as far as they change how it parses.
tidy_flags() {
  echo -I. -Iinclude -Isdk/plugin/include -Isdk/host/include -D_GNU_SOURCE -DOD_RELEASE='"0"'
  [ -z "$CUDA_INCLUDE" ] || echo -isystem "$CUDA_INCLUDE"
  case $1 in
    *.cc) echo -std=c++17 ;;
    *) echo -std=c11 ;;
  esac
  case $1 in
    plugins/cpu/vector/*) echo -DSIMD_AVX2 -mavx2 -mfma ;;
    tests/fixtures/*_plugin.c*) echo -DNAME='"sample"' -DNUMBER=1 -DSTEP=1 ;;
  esac
}

# A pass is remembered by the file as the compiler sees it, because clang-tidy is slow. The path
# analyser is left out for C++, where it spends minutes inside GoogleTest's macros.
tidy_one() {
  local flags stamp output extra=()
  read -r -d '' -a flags < <(tidy_flags "$1") || true
  if [ -z "$CUDA_INCLUDE" ] && [[ $1 == *cuda* ]]; then return 0; fi
  stamp=$({ cat .clang-tidy "$1" && clang -E -P "${flags[@]}" "$1"; } | sha256sum)
  stamp=$CACHE/tidy/${stamp%% *}
  [ ! -e "$stamp" ] || return 0
  [[ $1 != *.cc ]] || extra=('--checks=-clang-analyzer-*')
  if ! output=$(clang-tidy --quiet "${extra[@]}" "$1" -- "${flags[@]}" 2>&1); then
    printf '%s\n' "$output"
    return 1
  fi
  touch "$stamp"
}

tidy_all() {
  local nvcc
  CUDA_INCLUDE=
  if nvcc=$(command -v nvcc); then CUDA_INCLUDE=$(dirname "$(realpath "$nvcc")")/../include; fi
  mkdir -p "$CACHE/tidy"
  export CACHE CUDA_INCLUDE
  export -f tidy_one tidy_flags
  # shellcheck disable=SC2016  # The inner shell expands it.
  printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy_one "$1"' -
}

# run_lint [--fix] [FILE...]: with no files, all that git knows or does not ignore.
run_lint() {
  local file python=$CACHE/linters/bin
  local clang_mode=(--dry-run --Werror) bazel_mode=(-mode=check -lint=warn) ruff_mode=(--check)
  if [ "${1:-}" = --fix ]; then
    clang_mode=(-i) bazel_mode=(-mode=fix -lint=warn) ruff_mode=()
    shift
  fi
  need_packages clang clang-format clang-tidy shellcheck git
  need_venv linters "$ROOT/tools/lint-requirements.txt"
  FILES=()
  FAILED=0
  for file in "$@"; do FILES+=("$(realpath --relative-to="$ROOT" -- "$file")"); done
  cd "$ROOT" || exit
  if [ $# -eq 0 ]; then
    while IFS= read -r -d '' file; do
      [ ! -f "$file" ] || FILES+=("$file")
    done < <(git ls-files -z --cached --others --exclude-standard)
  fi

  of_kind '\.(c|h|cc|cu|cuh)$' clang-format "${clang_mode[@]}"
  of_kind '^(dev|\.ci/run|.*\.sh)$' shellcheck --external-sources
  of_kind '\.py$' "$python/ruff" format --quiet "${ruff_mode[@]}"
  of_kind '\.py$' "$python/ruff" check --quiet
  of_kind '^(sdk|tools)/.*\.py$' "$python/mypy" --no-error-summary
  if need_conda buildifier "buildifier=$BUILDIFIER_VERSION"; then
    # The native rules are the ones that every supported Bazel has without a download.
    of_kind '(^|/)(BUILD|WORKSPACE|.*\.bzl|.*\.BUILD)$' "$CACHE/buildifier/bin/buildifier" \
      "${bazel_mode[@]}" -warnings="$(printf -- '-native-%s,' cc-{binary,import,library,test} \
      cc-toolchain{,-suite} java-{binary,import,library,runtime,test,toolchain} sh-test)-print"
  else
    say "buildifier comes from conda-forge: install micromamba or conda to check BUILD files"
    FAILED=1
  fi
  of_kind '\.(c|cc)$' tidy_all
  [ "$FAILED" -eq 0 ] || die "lint failed"
  say "lint passed on ${#FILES[@]} files"
}
