#!/usr/bin/env bash
# Run by ./dev fuzz. A finding lands in tests/fuzz/findings/, where the tests replay it.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
targets=("${@:2}")
corpus=build-fuzz/corpus
PYTHONPATH=tests/cli .deps/wheel/bin/python -B tests/fuzz/make_seeds.py "$corpus"
# libhdf5 and CFITSIO soon crash on their own, so their targets run only if they are named.
((${#targets[@]} > 0)) || mapfile -t targets < <(find "$corpus" -mindepth 1 -maxdepth 1 ! -name hdf5 ! -name fits -printf '%f\n')
printf '%s\n' "${targets[@]}" |
  xargs -t -P "$(nproc)" -I{} env GRAYHOUND_FUZZ_TARGET={} build-fuzz/bin/grayhound-fuzz "$corpus/{}" \
    -max_total_time="$seconds" -max_len=12000 -timeout=10 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix=tests/fuzz/findings/{}-
