#!/usr/bin/env bash
# Checks every interleaving of scheduler.pml, and that each broken variant of it is caught.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$(dirname "$0")/scheduler.pml" "$folder"
cd "$folder"

verify() {
  spin "$@" -a scheduler.pml
  cc -w -O1 -DSAFETY -o pan pan.c
  ./pan -E -m100000 | tee report | grep -E 'errors:|states, stored'
}

verify
grep -q 'errors: 0' report
if grep -q 'too small' report; then exit 1; fi
for fault in SPLIT_IDLE NO_STEALER PASS_LEAVES_QUEUE PARKED_TRADER; do
  verify "-D$fault"
  grep -q 'assertion violated' report
done
