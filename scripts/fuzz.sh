#!/usr/bin/env bash
# Run by ./dev fuzz. A finding lands in tests/fuzz/findings/, where the tests replay it.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
corpus=build-fuzz/corpus
PYTHONPATH=tests/cli /usr/bin/python3 tests/fuzz/make_seeds.py "$corpus"
for folder in "$corpus"/*/; do basename "$folder"; done |
  xargs -P "$(nproc)" -I{} build-fuzz/bin/fuzz-{} "$corpus/{}" -max_total_time="$seconds" \
    -max_len=8192 -timeout=10 -verbosity=0 -print_final_stats=1 -artifact_prefix=tests/fuzz/findings/{}-
