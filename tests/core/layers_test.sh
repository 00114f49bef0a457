#!/usr/bin/env bash
# Bazel must refuse an upward dependency inside the core. This plants each kind in a copy of the tree.
# It needs Bazel itself, so .ci/run calls it.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
tree=$(mktemp -d)
trap 'cd "$tree" && ./dev bazel clean --expunge >/dev/null 2>&1; rm -rf "$tree"' EXIT
cd "$root"
git ls-files -z | xargs -0 cp --parents -t "$tree"
cd "$tree"

# refused PATTERN: the build of one layer fails, and says this.
refused() {
  if ./dev bazel build //core/device >log 2>&1; then
    echo "Bazel accepted an upward dependency" >&2
    return 1
  fi
  grep -E "$1" log || { cat log >&2 && return 1; }
}

./dev bazel build //core/device
echo '#include "core/tensor/layout_key.h"' >>core/device/event.c
refused 'core/tensor/layout_key.h'
sed -i 's|deps = \[|&"tensor", |' core/device/BUILD
refused 'cycle in dependency graph|is not visible'
