#!/usr/bin/env bash
# Builds a released molt from this checkout's history, with its examples and the fixtures that the tests here use:
#
#   build_release.sh COMMIT FOLDER
set -euo pipefail
commit=$1 folder=$2
if [[ ! -f $folder/build/build.ninja ]]; then
  mkdir -p "$folder"
  if ! git -C "$(dirname "$0")/../.." archive "$commit" | tar -x -C "$folder"; then
    echo "This takes a clone whose history has the release $commit. A shallow one needs 'git fetch --unshallow'." >&2
    exit 1
  fi
  cmake -S "$folder" -B "$folder/build" -G Ninja -DCMAKE_BUILD_TYPE=None # unoptimized, which takes half the time
fi
# shellcheck disable=SC2046 # each folder is a target
cmake --build "$folder/build" -j 1 --target molt envoy \
  $(cd "$folder" && printf '%s/all ' modules/* examples/*)
