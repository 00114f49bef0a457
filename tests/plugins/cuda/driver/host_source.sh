#!/bin/sh
# usage: host_source.sh SOURCE.cu PTX FATBIN
# Prints the C++ file that builds SOURCE.cu for the CPU, and registers what FATBIN holds.
set -eu
echo '#include "tests/plugins/cuda/driver/device_code.h"'
echo "#line 1 \"$1\""
# No macro can turn the declaration of dynamic shared memory into a pointer.
sed -E 's/extern __shared__ (.*) ([a-z_]+)\[\];/auto *\2 = static_cast<\1 *>(test_driver::dynamic_shared);/' "$1"
LC_ALL=C grep -o '\.entry [A-Za-z0-9_]*' "$2" | sed 's/^\.entry \(.*\)/REGISTER_KERNEL(\1)/'
echo "static const bool has_outline = test_driver::RegisterOutline($(wc -c <"$3"), R\"("
grep -E '\.entry |\.maxntid|\.shared \.align|^[{}]' "$2" | tr -d '\t'
echo ')");'
