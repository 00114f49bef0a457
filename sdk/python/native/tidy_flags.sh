# shellcheck shell=bash
python3 -c 'import sysconfig; print("-isystem", sysconfig.get_path("include"))'
