#!/usr/bin/env bash
# Makes the packages from build/, unpacks each elsewhere, and uses it as a user would.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

(cd "$root/build" && cpack -B "$work/packages" >/dev/null)
dpkg-deb --field "$work"/packages/*.deb Depends | grep libisal >/dev/null
dpkg-deb --extract "$work"/packages/*.deb "$work/deb"
mkdir "$work/tar"
tar -xf "$work"/packages/*.tar.gz -C "$work/tar" --strip-components 1

cd "$work"
for prefix in "$work/deb/usr" "$work/tar"; do
  # EXR shows that the installed program finds its modules.
  "$prefix/bin/grayhound" gray "$root/samples/marbles.png" -q -o gray.exr
  [[ $("$prefix/bin/grayhound" hist gray.exr | wc -l) == 257 ]]
  [[ $("$prefix/bin/grayhound" sum "$root/samples/cancel.npy") == 1000 ]]
  [[ -s $prefix/share/man/man1/grayhound.1 ]]
done

cmake -S "$root/samples/library" -B samples -G Ninja -DCMAKE_PREFIX_PATH="$work/tar" >/dev/null
cmake --build samples >/dev/null
[[ $(samples/host_sample) == $'gray: 76 150 29\ncount of 150: 1\nsum: 1' ]]
echo "packages: both work"
