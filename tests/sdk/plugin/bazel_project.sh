#!/usr/bin/env bash
# usage: bazel_project.sh OPDOCK
# Builds and checks a project from `opdock new --bazel`, offline, with the Bazel that ./dev uses.
# It starts a Bazel of its own, and so is not a Bazel test.
set -euo pipefail
ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
# shellcheck source=tools/setup.sh
. "$ROOT/tools/setup.sh"
opdock=$(realpath "$1")
work=$(mktemp -d)
trap 'chmod -R u+w "$work" && rm -rf "$work"' EXIT

need_bazel
if [[ ${BAZEL[-1]} == --bazelrc=* ]]; then unset 'BAZEL[-1]'; else BAZEL+=(--noworkspace_rc); fi
BAZEL+=("--output_base=$work/output" --max_idle_secs=20)
build() {
  "${BAZEL[@]}" build --experimental_repository_disable_download --noshow_progress \
    --nosandbox_debug //:all
}

flags=(--bazel --vulkan)
! command -v nvcc >/dev/null || flags+=(--cuda)
"$opdock" new "$work/scale" "${flags[@]}"
cd "$work/scale"
cat >extra.cc <<'TEXT'
#include <opdock/plugin.h>
OD_OP("Extra", "(x: float32) -> (y: float32)", od_shape_like_first_input);
TEXT
build
"$opdock" ops Extra --plugin bazel-bin/out/scale.so
rm extra.cc
build
"$opdock" check bazel-bin/out/scale.so --strict

# A change to the embedded shader must reach the plugin.
sed -i 's/factor \* x/factor + x/' scale.comp
build
"${BAZEL[@]}" shutdown
! "$opdock" check bazel-bin/out/scale.so >report.txt || die "the wrong shader passed"
grep 'FAILED values: Scale on vulkan' report.txt
