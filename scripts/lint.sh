#!/usr/bin/env bash
# Run by ./dev lint, which installs the tools and makes the build that clang-tidy reads.
set -euo pipefail
cd "$(dirname "$0")/.."

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs -0 clang-format-19 --dry-run --Werror
files dev .ci/run '*.sh' | xargs -0 shellcheck --external-sources
.deps/python/bin/ruff check --quiet
.deps/python/bin/ruff format --check --quiet
.deps/python/bin/mypy

# Includes run one way: app to engine, that to io, cpu and gpu, and those to core.
for layer in core cpu gpu io; do
  if grep -rnE '#include "(app|python|engine|cpu|gpu|io)/' "$layer" | grep -v "#include \"$layer/"; then
    echo "lint: $layer may include only itself and core" >&2
    exit 1
  fi
done
if grep -rnE '#include "(app|io/report)/' engine; then
  echo "lint: the engine prints nothing, and so may include neither app nor io/report" >&2
  exit 1
fi

# clang-tidy cannot parse CUDA 13, so .cu files get only nvcc's warnings. Compiler warnings are
# the build's to enforce: Clang has some of its own about GCC 12's headers. nanobind's
# sources, in .deps, are built with ours, but are not ours to lint. A .cxx file is a folder's unit.
sed -En '\|/\.deps/|d; s/^ *"file": "(.*\.c(pp|xx))",?$/\1/p' build/compile_commands.json | sort -u | tr '\n' '\0' |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 -p build --quiet --extra-arg=-Wno-error \
    2> >(grep -v 'warnings\? generated' >&2)
echo "lint: clean"
