#!/usr/bin/env bash
# Classifies the sample image on every device, and shows which plugin ran what.
# Usage: demo.sh OPDOCK
set -euo pipefail
opdock=$1
here=$(dirname "${BASH_SOURCE[0]}")
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

# numbers FILE TYPE BYTES: the elements of a .npy file, which are its last bytes.
numbers() { tail -c "$3" "$1" | od -A n -v -t "$2" | xargs; }

echo "The sample, a handwritten digit that the model was not trained on:"
numbers "$here/sample.npy" f4 256 | awk '{
  for (i = 1; i <= NF; i++) {
    shade = substr(" .:+#", 1 + int(($i + 2) / 4), 1)
    printf "%s%s%s%s", i % 8 == 1 ? "    " : "", shade, shade, i % 8 ? "" : "\n"
  }
}'

for device in cpu $("$opdock" devices | awk '$1 ~ /:[0-9]+$/ { print $1 }'); do
  printf '\nopdock run digits.pb --input image=sample.npy --device %s --verbose ...\n' "$device"
  "$opdock" run "$here/digits.pb" --input "image=$here/sample.npy" --device "$device" --verbose \
    --output "digit=$results/digit.npy" --output "probabilities=$results/probabilities.npy" 2>&1
  digit=$(numbers "$results/digit.npy" d8 8)
  numbers "$results/probabilities.npy" f4 40 | awk -v digit="$digit" -v device="$device" \
    '{ printf "On %s, the model reads %d, with probability %.4f.\n", device, digit, $(digit + 1) }'
done
