#!/bin/sh
# Compiles compute shaders, and prints a C file that defines what kernels/shaders.h declares.
# Usage: embed_shaders.sh FILE.comp...     GLSLC_FLAGS may have more flags, without spaces in them.
set -euf

# embed NAME FILE [FLAG]
embed() {
  name=$1
  shift
  printf 'static const uint32_t %s_words[] =\n' "$name"
  # shellcheck disable=SC2086  # It is a list.
  glslc -O -Werror --target-env=vulkan1.2 ${GLSLC_FLAGS:-} -mfmt=c -o - "$@"
  printf ';\nconst shader_code %s_code = {%s_words, sizeof %s_words};\n' "$name" "$name" "$name"
}

echo '#include "plugins/vulkan/kernels/shaders.h"'
for file in "$@"; do
  shader=$(basename "$file" .comp)
  embed "$shader" "$file"
  # A capability cannot be specialised away, so shaders that can use subgroups come both ways.
  if grep -q lanes.glsl "$file"; then embed "${shader}_subgroups" "$file" -DSUBGROUPS; fi
done
