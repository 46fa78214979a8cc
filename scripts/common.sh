# Set-up and building, shared by the scripts beside this file. Each step does nothing if it has been done.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PYTHON:-python3}
export CCACHE_BASEDIR=$root

# For the builds that only tests use. One file for each library, barely optimised, compiles in far less time.
# shellcheck disable=SC2034
quick_build=(-DCMAKE_BUILD_TYPE=Quick -DCMAKE_CXX_FLAGS_QUICK=-Og -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)

say() { printf '\n== %s\n' "$*" >&2; }

has_gpu() { nvidia-smi -L 2>/dev/null | grep -q '^GPU'; }

# install_system_packages [MORE PACKAGES]
install_system_packages() {
  local wanted missing=() package as_root=()
  mapfile -t wanted < <(grep -v '^#' "$root/cmake/debian-packages.txt")
  wanted+=(libgtest-dev "$@")
  command -v cmake >/dev/null || wanted+=(cmake)
  command -v ninja >/dev/null || wanted+=(ninja-build)
  if [[ $(command -v "$python" || echo /usr/bin/) =~ ^(/usr)?/bin/ ]]; then wanted+=(python3 python3-dev python3-venv); fi
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu. The build needs your system's forms of: ${wanted[*]}"
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" ccache
}

# Whether $python has a distribution of each name in a requirements file, and at the version where one is pinned.
satisfies() {
  "$python" - "$1" <<'PYTHON'
import importlib.metadata, re, sys
for name, pinned, least in re.findall(r"^([\w-]+)(?:==(\S+)|>=([\d.]+))?", open(sys.argv[1]).read(), re.M):
    try:
        have = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        sys.exit(1)
    numbers = lambda version: [int(part) for part in re.findall(r"\d+", version)]
    if (pinned and have != pinned) or numbers(have) < numbers(least):
        sys.exit(1)
PYTHON
}

# Leaves in $python an interpreter that has these requirements: the user's own if it does, else one in build/venv.
# Nothing is ever installed into the user's.
require_python_packages() {
  local venv=$root/build/venv file
  for file in "$@"; do
    satisfies "$root/scripts/$file" && continue
    [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
    python=$venv/bin/python
    for file in requirements.txt "$@"; do
      satisfies "$root/scripts/$file" && continue
      say "Installing scripts/$file into build/venv"
      "$python" -m pip install -q -r "$root/scripts/$file"
    done
  done
}

has_toolkit() {
  local directory
  for directory in "${CUDAToolkit_ROOT:-}" "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda; do
    [[ -n $directory && -f $directory/include/cufft.h ]] && return
  done
  grep -qsE '^#define CUDA_VERSION (120[4-9]|1[3-9])' /usr/include/cuda.h
}

has_cudnn() { [[ -n ${CUDNN_ROOT:-} ]] || [[ $(PATH=$PATH:/sbin ldconfig -p) == *libcudnn.so.9* ]]; }

# With an argument, it sets up for the CUDA backend even where there is no GPU.
set_up() {
  local for_cuda=${1:-}
  if has_gpu; then for_cuda=yes; fi
  install_system_packages
  local runtime=requirements-onnx.txt
  if has_gpu; then runtime=requirements-onnx-gpu.txt; fi
  require_python_packages requirements.txt $runtime
  if [[ $for_cuda ]] && ! has_toolkit; then
    require_python_packages requirements-cuda.txt
    CUDA_HOME=$("$python" -c 'import nvidia.cu13; print(nvidia.cu13.__path__[0])')
    export CUDA_HOME
  fi
  if [[ $for_cuda ]] && ! has_cudnn; then require_python_packages requirements-cudnn.txt; fi
}

# For a log: passes on every twentieth of Ninja's lines of progress, and all of its other lines.
thin_out_progress() {
  local line steps=0
  while IFS= read -r line; do
    if [[ $line != \[* ]] || ((++steps % 20 == 0)); then printf '%s\n' "$line"; fi
  done
}

# build NAME [CMAKE OPTIONS]: configures and builds build/NAME, or only its $target.
build() {
  local directory=$root/build/$1
  shift
  say "Building ${directory#"$root"/}"
  cmake -S "$root" -B "$directory" -G Ninja --log-level=WARNING --no-warn-unused-cli \
    -DPython_EXECUTABLE="$(command -v "$python")" "$@" >/dev/null
  if [[ -t 1 ]]; then
    cmake --build "$directory" --target "${target:-all}"
  else
    cmake --build "$directory" --target "${target:-all}" | thin_out_progress
  fi
}

# Builds everything but the tests (unless asked for), and puts its package and commands first on the paths.
build_main() {
  build main -DGPUPOOL_PYTHON=ON -DGPUPOOL_EXAMPLES=ON "$@"
  export PYTHONPATH=$root/build/main/python${PYTHONPATH:+:$PYTHONPATH} PATH=$root/build/main/bin:$PATH
}

# build_wheel DIRECTORY PYTHON [PIP OPTIONS]
build_wheel() {
  local directory=$1 builder=$2 untagged=$root/build/untagged
  shift 2
  say "Building the wheel for $("$builder" --version)"
  rm -rf "$untagged"
  # With the compiler under the name that CMake would choose, ccache has most of it from the main build.
  CC=${CC:-cc} CXX=${CXX:-c++} "$builder" -m pip wheel -q --no-deps --wheel-dir "$untagged" "$@" \
    --config-settings build-dir="$root/build/wheel" "$root"
  require_python_packages requirements-wheel.txt
  # The tag names the oldest system that can run every program in the wheel, so pip refuses an older one.
  PATH=$(dirname "$(command -v "$python")"):$PATH "$python" -m auditwheel repair --wheel-dir "$directory" "$untagged"/*.whl \
    2>"$untagged/log" || { cat "$untagged/log" >&2 && return 1; }
}

# build_torch_device PYTHON: builds gpupool-torch against that Python's PyTorch, and puts it on the path. Call
# build_main first.
build_torch_device() {
  say "Building the PyTorch device"
  export PYTHONPATH=$root/build/torch/device:$PYTHONPATH
  rm -rf "$root/build/torch/device"
  "$1" -m pip install -q --no-build-isolation --no-deps --target "$root/build/torch/device" "$root/client/torch"
}

# build_debs DIRECTORY [CMAKE OPTIONS]
build_debs() {
  install_system_packages dpkg-dev file help2man
  build_main "${@:2}"
  say "Building the Debian packages"
  cpack --config "$root/build/main/CPackConfig.cmake" -B "$root/build/main/packages" >/dev/null
  mkdir -p "$1" && mv "$root"/build/main/packages/*.deb "$1"
}

# Gives what follows a daemon of its own, started on first use and stopped when the script ends.
use_private_daemon() {
  private_directory=$(mktemp -d /tmp/gpupool-XXXXXX)
  export GPUPOOL_SOCKET=$private_directory/socket GPUPOOL_AUTOSTART=1 GPUPOOL_NO_WARM=1
  trap 'gpupool stop >/dev/null; rm -rf "$private_directory"' EXIT
}
