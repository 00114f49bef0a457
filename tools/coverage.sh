# shellcheck shell=bash
# Measures which lines of the product the tests run. Sourced by ./dev, after setup.sh.

# run_coverage [TARGET...]: by default, every test that can run on an instrumented build.
run_coverage() {
  local execution_root objects report=$ROOT/coverage status=0
  [ $# -gt 0 ] || set -- //tests/...
  need_venv coverage "$ROOT/tools/coverage-requirements.txt"
  execution_root=$(run_bazel info --config=coverage execution_root)
  objects=$(run_bazel info --config=coverage bazel-bin)
  [ ! -d "$objects" ] || find "$objects" -name '*.gcda' -delete
  # The compiler ran in /proc/self/cwd, and each program writes its counts below that path.
  run_bazel test --config=coverage --keep_going --test_env=GCOV_PREFIX_STRIP=3 \
    "--test_env=GCOV_PREFIX=$execution_root" "$@" || status=$?
  mkdir -p "$report"
  (
    cd "$execution_root" || exit
    # Counts from several threads can be inconsistent, but whether a line ran is not in doubt.
    "$CACHE/coverage/bin/gcovr" "$objects" --root . --gcov-object-directory . -j "$(nproc)" \
      --filter '.*/(core|plugins|sdk)/.*\.[ch]$' --exclude '.*/(bazel-out|tests)/.*' \
      --gcov-ignore-parse-errors all --merge-mode-functions merge-use-line-min \
      --json "$report/counts.json"
  )
  # The compiler saw the SDK's public headers through links in the build folder.
  sed -E -i 's,bazel-out/[^/]+/bin/([^"]+)/_virtual_includes/[^/]+/,\1/include/,g' "$report/counts.json"
  # The execution root links to the sources, which the HTML writer cannot follow.
  (cd "$ROOT" && "$CACHE/coverage/bin/gcovr" --add-tracefile "$report/counts.json" --txt - \
    --html-nested "$report/index.html")
  say "the report by line is $report/index.html"
  return "$status"
}
