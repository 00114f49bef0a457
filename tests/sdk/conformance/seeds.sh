#!/usr/bin/env bash
# usage: seeds.sh PREFIX SEED...
# Runs `opdock check --strict` with each seed on every installed plugin, every example and the template.
# It goes on past a failure, and prints that report.
set -euo pipefail
prefix=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp -r "$prefix/share/opdock/examples/." "$work"
"$prefix/bin/opdock" new "$work/template" --cuda --vulkan >/dev/null
for name in template rms_norm llm audio toy_device; do
  make -s -C "$work/$name" OPDOCK_PREFIX="$prefix"
done

status=0
for seed in "${@:2}"; do
  for plugin in "$prefix"/lib/opdock/plugins/*.so "$work"/*/*.so "$work"/ffi/*.ini; do
    if "$prefix/bin/opdock" check "$plugin" --strict --seed "$seed" >"$work/report.txt" 2>&1; then
      echo "seed $seed, ${plugin##*/}: $(tail -n 1 "$work/report.txt")"
    else
      echo "seed $seed, ${plugin##*/} FAILED:"
      cat "$work/report.txt"
      status=1
    fi
  done
done
exit "$status"
