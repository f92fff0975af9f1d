# shellcheck shell=bash
# What ./dev installs: system packages with apt, and the rest into .deps/ in the checkout.

deps=${root:?}/.deps
nvcc=''
cuda_settings=()
# The compiler that is fetched where there is none. Earlier ones clash with glibc 2.42.
nvcc_version=13.2

# Installs those of the packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "dev: no apt here, so install the equivalents of these yourself: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "dev: installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
} >&2 </dev/null

need_build_tools() {
  need_packages g++ ccache cmake ninja-build pkg-config libcli11-dev libfmt-dev libhwy-dev libstb-dev \
    libjpeg-dev libpng-dev libtiff-dev libwebp-dev libisal-dev libdeflate-dev zlib1g-dev \
    libopencv-imgcodecs-dev libopenexr-dev libopenjp2-7-dev libdcmtk-dev libcharls-dev \
    libde265-dev libavif-dev libdav1d-dev libjxl-dev liblcms2-dev \
    libarchive-dev libzstd-dev liblzma-dev libbz2-dev nlohmann-json3-dev \
    libblosc-dev libsnappy-dev liblz4-dev \
    libhdf5-dev libcfitsio-dev libjbig-dev fonts-dejavu-core libopenmpi-dev openmpi-bin
}

need_test_tools() {
  need_packages catch2 libopencv-imgproc-dev python3-pytest python3-numpy python3-pil \
    python3-opencv python3-tifffile libjpeg-turbo-progs libtiff-tools libgdcm-tools dcmtk jq \
    libheif-examples libavif-bin libjxl-tools libgs-common libimage-exiftool-perl \
    python3-h5py python3-netcdf4 python3-astropy python3-pydicom python3-rasterio python3-nibabel \
    zstd zip unzip p7zip-full time
  need_wheel_tools
}

# The checkers, and the current releases of the benchmark's peers.
need_python_tools() {
  cmp -s "$root/scripts/requirements.txt" "$deps/python/requirements.txt" && return
  need_packages python3-venv
  /usr/bin/python3 -m venv "$deps/python"
  "$deps/python/bin/pip" install --quiet -r "$root/scripts/requirements.txt"
  cp "$root/scripts/requirements.txt" "$deps/python/"
} >&2

# An environment that builds the wheel and runs the tests. It also sees Debian's Python packages.
need_wheel_tools() {
  need_packages python3-dev python3-venv
  cmp -s "$root/scripts/wheel-requirements.txt" "$deps/wheel/requirements.txt" && return
  /usr/bin/python3 -m venv --system-site-packages "$deps/wheel"
  "$deps/wheel/bin/pip" install --quiet -r "$root/scripts/wheel-requirements.txt"
  cp "$root/scripts/wheel-requirements.txt" "$deps/wheel/requirements.txt"
} >&2

# An environment with PyTorch and JAX for the CPU, which runs the Python package's tests. They come
# from conda-forge, because PyPI's PyTorch needs gigabytes of CUDA libraries and Debian 12's is too old.
need_array_libraries() {
  local wanted=$root/scripts/array-requirements.txt python
  cmp -s "$wanted" "$deps/arrays/requirements.txt" && return
  rm -rf "$deps/arrays"
  mkdir -p "$deps"
  if ! command -v micromamba >/dev/null; then
    echo "dev: install micromamba to test with PyTorch and JAX"
    ln -s wheel "$deps/arrays"
    return
  fi
  # The wheel is built for the system's version of Python.
  python=$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  echo "dev: installing PyTorch and JAX"
  micromamba create --yes --root-prefix "$deps/conda" --prefix "$deps/arrays" \
    --override-channels --channel conda-forge --file "$wanted" "python=$python" >/dev/null
  # The pixels that we promise are Pillow 13's. Its wheel also brings a second libjpeg into the process.
  "$deps/arrays/bin/pip" install --quiet --root-user-action ignore --no-deps pillow==13.0.0
  cp "$wanted" "$deps/arrays/requirements.txt"
} >&2 </dev/null

need_lint_tools() {
  need_packages clang-format-19 clang-tidy-22 shellcheck git
  need_python_tools
}

# fetch_nvidia FOLDER WHEEL...: unpacks NVIDIA's wheels into one tree with include/ and lib/.
fetch_nvidia() {
  local folder=$deps/$1
  shift
  echo "dev: fetching $*"
  need_packages python3-pip
  rm -rf "$folder" "$folder.part"
  /usr/bin/python3 -m pip install --quiet --no-deps --no-compile --only-binary :all: \
    --target "$folder.part" "$@" || return
  # The wheels' own folders hold their licences.
  mv "$folder.part"/nvidia/*/ "$folder" && mv "$folder.part" "$folder/dist-info"
}

# The driver's major version, or nothing.
nvidia_driver() {
  nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | sed -En '1s/^([0-9]+)\..*/\1/p' || true
}

# Whether this nvcc can build grayhound here. If it cannot, one line says why.
is_usable_nvcc() {
  local fault
  fault=$(cmake "-DNVCC=$1" -P "$root/cmake/NvccFault.cmake" 2>&1)
  [[ -z $fault ]] || ! echo "dev: $fault"
}

# Sets nvcc and cuda_settings. Without a usable nvcc, the build goes on without the GPU.
need_cuda() {
  local candidate driver
  nvcc=''
  local -A tried=()
  for candidate in "${CUDACXX:-nvcc}" "${CUDA_PATH:-/usr/local/cuda}/bin/nvcc" "$deps/cuda/bin/nvcc"; do
    candidate=$(command -v "$candidate") || continue
    [[ -z ${tried[$(realpath "$candidate")]:-} ]] || continue
    tried[$(realpath "$candidate")]=1
    if is_usable_nvcc "$candidate"; then
      nvcc=$candidate
      break
    fi
  done
  cuda_settings=(-DGRAYHOUND_CUDA=OFF)
  if [[ -z $nvcc ]]; then
    driver=$(nvidia_driver)
    [[ -n $driver && ! -e $deps/cuda/$nvcc_version ]] || return 0
    if ((driver < 580)); then
      echo "dev: for a GPU build, install a CUDA 12 Toolkit, or update driver $driver to 580 or later"
      return
    fi
    fetch_nvidia cuda nvidia-{cuda-nvcc,cuda-crt,nvvm,cuda-runtime,cuda-cccl}"==$nvcc_version.*" || return 0
    touch "$deps/cuda/$nvcc_version"
    # The wheels lack the names that nvcc and CMake look for.
    ln -s lib "$deps/cuda/lib64"
    ln -s libcudart.so.13 "$deps/cuda/lib/libcudart.so"
    is_usable_nvcc "$deps/cuda/bin/nvcc" || return 0
    nvcc=$deps/cuda/bin/nvcc
  fi
  # shellcheck disable=SC2034 # ./dev reads it.
  cuda_settings=(-DGRAYHOUND_CUDA=ON "-DCMAKE_CUDA_COMPILER=$nvcc")
}

# The architecture of this machine's first GPU, such as 90. Without one that we and nvcc support, it
# is the oldest that we do, whose PTX the driver can compile for any later GPU.
local_architecture() {
  local number
  number=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/\.//p') || true
  if [[ -n $nvcc && $("$nvcc" --list-gpu-code)$'\n' == *"sm_$number"$'\n'* ]] && ((number >= 75)); then
    echo "$number"
  else
    echo 75-virtual
  fi
}
