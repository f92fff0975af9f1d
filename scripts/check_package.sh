#!/usr/bin/env bash
# Unpacks each package that ./dev package has made, and uses it as a user would.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "packages: $*" >&2
  exit 1
}

deb=$(echo "$root"/build/*.deb)
dpkg-deb --extract "$deb" deb
mkdir tar
tar -xf "$root"/build/*.tar.gz -C tar --strip-components 1
/usr/bin/python3 -m zipfile --extract "$root"/build/*.whl wheel

depends=$(dpkg-deb --field "$deb" Depends)
[[ $depends == *libisal* && $depends != *opencv* && $depends != *mpi* && $depends != *jbig* ]] ||
  fail "the .deb depends on $depends"
[[ $(dpkg-deb --field "$deb" Recommends) == *libcharls*libdcmtk*libjbig*libopencv* ]] || fail "the .deb recommends too little"
if grep -rlF "$root" deb tar wheel; then fail "these files name the folder of the build"; fi

for prefix in "$work/deb/usr" "$work/tar"; do
  # EXR shows that the installed program finds its modules.
  "$prefix/bin/grayhound" gray "$root/samples/marbles.png" -q -o gray.exr
  [[ $("$prefix/bin/grayhound" hist gray.exr | wc -l) == 257 ]]
  [[ $("$prefix/bin/grayhound" sum "$root/samples/cancel.npy") == 1000 ]]
  [[ -s $prefix/share/man/man1/grayhound.1 ]]
  for name in highway libjpeg-turbo libpng libtiff libwebp zlib; do
    [[ -s $prefix/share/doc/grayhound/licenses/$name.txt ]] || fail "the licence of $name is missing"
  done
  if grep -lE 'libjbig\.so|jbg_dec' "$prefix"/bin/*; then fail "these programs link JBIG-KIT"; fi
done

for name in LICENSE highway.txt isa-l.txt libjpeg-turbo.txt libtiff.txt nanobind.txt robin-map.txt; do
  [[ -s $(echo wheel/*.dist-info/licenses)/$name ]] || fail "the wheel lacks $name"
done
[[ $(echo "$root"/build/*.whl) == *manylinux* ]] || fail "the wheel has no manylinux tag"

/usr/bin/python3 -m venv venv
venv/bin/pip install --quiet --no-index "$root"/build/*.whl
for binary in venv/bin/grayhound venv/lib/python*/site-packages/grayhound/_core*.so; do
  if ldd "$binary" | grep -F '=>' | grep -Ev "$work/venv|lib(c|m|gcc_s)\.so"; then
    fail "$binary needs these libraries from the system"
  fi
done
for format in jpg png tif webp exr; do
  venv/bin/grayhound gray "$root/samples/marbles.jpg" --resize 32x24 -q -o "small.$format"
  venv/bin/python -c 'import grayhound, sys; assert grayhound.stats(grayhound.files(sys.argv[1])).count == 768' "small.$format"
done
[[ $(venv/bin/python -c 'import grayhound; print(grayhound.sum(b"\1\2"))') == 3 ]]

cmake -S "$root/samples/library" -B samples -G Ninja -DCMAKE_PREFIX_PATH="$work/tar" >/dev/null
cmake --build samples >/dev/null
[[ $(samples/host_sample) == $'gray: 76 150 29\ncount of 150: 1\nsum: 1' ]]
red=$(samples/files_sample "$root"/samples/marbles.{jpg,png} | cut -d: -f2 | uniq)
[[ $red =~ ^\ [0-9]+$ ]] || fail "the library's two totals differ: $red"
echo "packages: all three work"
