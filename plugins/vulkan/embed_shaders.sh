#!/bin/sh
# Compiles compute shaders, and prints a C file that defines what kernels/shaders.h declares.
# Usage: embed_shaders.sh FILE.comp...     GLSLC_FLAGS may have more flags, without spaces in them.
# COOPERATIVE_GLSLC names a compiler that knows cooperative matrices, if there is one.
set -euf

# embed COMPILER NAME FILE [FLAG]
embed() {
  compiler=$1 name=$2
  shift 2
  if [ -z "$compiler" ]; then
    printf 'const shader_code %s_code = {0, 0};\n' "$name"
    return
  fi
  printf 'static const uint32_t %s_words[] =\n' "$name"
  # shellcheck disable=SC2086  # It is a list.
  "$compiler" "$level" -Werror --target-env=vulkan1.2 ${GLSLC_FLAGS:-} -mfmt=c -o - "$@"
  printf ';\nconst shader_code %s_code = {%s_words, sizeof %s_words};\n' "$name" "$name" "$name"
}

echo '#include "plugins/vulkan/kernels/shaders.h"'
for file in "$@"; do
  shader=$(basename "$file" .comp)
  # Inlining makes the products five times larger, and that much slower for a driver to read.
  if grep -q '"product.glsl' "$file"; then level=-O0; else level=-O; fi
  embed glslc "$shader" "$file"
  if grep -q SHORT_FORMULAS "$file"; then embed glslc "${shader}_short" "$file" -DSHORT_FORMULAS; fi
  # A capability cannot be specialised away, so shaders that can use one come both ways.
  if grep -Eq '"(lanes|rows).glsl' "$file"; then embed glslc "${shader}_subgroups" "$file" -DSUBGROUPS; fi
  if grep -q '"product.glsl' "$file"; then
    embed "${COOPERATIVE_GLSLC:-}" "${shader}_cooperative" "$file" -DCOOPERATIVE
  fi
done
