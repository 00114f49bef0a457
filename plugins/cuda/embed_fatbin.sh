#!/bin/sh
# usage: embed_fatbin.sh NAME FATBIN
# Prints the C file that defines NAME_fatbin, with the bytes of FATBIN, and NAME_fatbin_bytes.
set -eu
echo '#include <stdint.h>'
echo "const uint64_t $1_fatbin_bytes = $(wc -c <"$2");"
echo "const uint64_t $1_fatbin[] = {"
od -An -v -tx8 "$2" | sed 's/ /,0x/g; s/^,//; s/$/,/'
echo '};'
