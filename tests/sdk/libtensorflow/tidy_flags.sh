# shellcheck shell=bash
# Several files are linted at once, and the first may have to fetch TensorFlow's headers.
(
  ROOT=$PWD
  # shellcheck source=tools/setup.sh
  . tools/setup.sh
  # shellcheck source=tools/tensorflow_c.sh
  . tools/tensorflow_c.sh
  flock 9
  need_tensorflow_headers
  echo -isystem "$OPDOCK_TENSORFLOW_HEADERS"
) 9>"$CACHE/tensorflow-headers.lock"
