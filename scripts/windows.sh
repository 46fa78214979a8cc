# Gathers what a build for Windows needs, and a Wine to run it in, under build/windows-kit. Each step does nothing if
# it has been done.
# shellcheck shell=bash disable=SC2154

kit=$root/build/windows-kit
sysroot=$kit/sysroot
cross=(-DCMAKE_TOOLCHAIN_FILE="$root/cmake/MinGW.cmake" -DCMAKE_FIND_ROOT_PATH="$sysroot" -DCMAKE_PREFIX_PATH=/)

# header_only PACKAGE TARGET PATH...: offers the host's headers, without the rest of /usr/include.
header_only() {
  local package=$1 target=$2 directory=$sysroot/lib/cmake/$1
  shift 2
  mkdir -p "$directory" "$sysroot/include"
  ln -sf "${@/#//usr/include/}" "$sysroot/include/"
  printf '%s\n' "if(NOT TARGET $target)" "add_library($target INTERFACE IMPORTED)" \
    "target_include_directories($target INTERFACE \"$sysroot/include\")" "endif()" >"$directory/${package}Config.cmake"
  echo 'set(PACKAGE_VERSION_COMPATIBLE TRUE)' >"$directory/${package}ConfigVersion.cmake"
}

# cross_build SOURCE NAME TARGET [CMAKE OPTIONS]
cross_build() {
  say "Building $2 for Windows"
  cmake -S "$1" -B "$kit/$2" -G Ninja --log-level=ERROR -Wno-dev -Wno-deprecated "${cross[@]}" -DCMAKE_CXX_FLAGS=-w \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" -DCMAKE_INSTALL_PREFIX="$sysroot" "${@:4}" >/dev/null
  cmake --build "$kit/$2" --target "$3" | { grep -vE '^(\[|-- )' || true; }
}

# The distribution's own source, so that it suits the host's protoc. The system's lists of packages are left alone.
fetch_protobuf() {
  local place=$kit/protobuf-source
  mkdir -p "$place/lists/partial"
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Identifier: Packages' 'Component: main' \
    "Codename: $(. /etc/os-release && echo "$VERSION_CODENAME")" "Origin: $(. /etc/os-release && echo "${ID^}")" |
    sort -u >"$place/sources.list"
  local apt=(apt-get -qq -oDir::Etc::SourceList="$place/sources.list" -oDir::Etc::SourceParts=-
    -oDir::State::Lists="$place/lists" -oDir::Cache="$place/lists" -oAPT::Sandbox::User="$(id -un)")
  (cd "$place" && "${apt[@]}" update && "${apt[@]}" source --download-only protobuf &&
    tar xf protobuf_*.orig.tar.* --strip-components=1)
}

gather_libraries() {
  header_only Boost Boost::headers boost
  header_only CLI11 CLI11::CLI11 CLI
  header_only Eigen3 Eigen3::Eigen eigen3/Eigen eigen3/unsupported
  header_only fmt fmt::fmt-header-only fmt
  header_only nlohmann_json nlohmann_json::nlohmann_json nlohmann
  header_only spdlog spdlog::spdlog_header_only spdlog
  echo 'target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY)' >>"$sysroot/lib/cmake/fmt/fmtConfig.cmake"
  ln -sf /usr/include/{google,toml++} "$sysroot/include/"
  [[ -f $sysroot/lib/libgtest.a ]] || cross_build /usr/src/googletest googletest install -DBUILD_GMOCK=OFF
  [[ ! -f $sysroot/lib/libprotobuf-lite.a ]] || return 0
  fetch_protobuf
  cross_build "$kit/protobuf-source" protobuf libprotobuf-lite -Dprotobuf_{BUILD_TESTS,BUILD_PROTOC_BINARIES,WITH_ZLIB}=OFF
  cp "$kit/protobuf/libprotobuf-lite.a" "$sysroot/lib/"
}

# The Linux toolkit's headers. No program is linked with its libraries.
gather_cuda() {
  mkdir -p "$sysroot/cuda" && ln -sfn "${CUDA_HOME:-/usr/local/cuda}/include" "$sysroot/cuda/include"
}

# A copy of the compiler's <array> and <string_view> whose iterators are classes, as in Microsoft's library. Code that
# takes them for pointers then fails to compile here too.
gather_class_iterators() {
  local from place=$sysroot/class-iterators
  from=$(x86_64-w64-mingw32-g++-posix -print-file-name=include)/c++
  [[ ! -d $place ]] || return 0
  mkdir -p "$place"
  sed -E 's/typedef ((const )?value_type\*)\s+((const_)?iterator);/typedef __gnu_cxx::__normal_iterator<\1, array> \3;/' \
    "$from/array" >"$place/array"
  sed -E -e 's|^#include <bits/char_traits.h>|&\n#include <bits/stl_iterator.h>|' \
    -e 's/(using const_iterator\s+= )(const value_type\*);/\1__gnu_cxx::__normal_iterator<\2, basic_string_view>;/' \
    -e '/^ +c?(begin|end)\(\) const noexcept/{n;s/return (.*);/return const_iterator(\1);/}' \
    -e 's/compare\(end\(\) -/compare(data() + size() -/' "$from/string_view" >"$place/string_view"
  grep -q __normal_iterator "$place/array" && grep -q __normal_iterator "$place/string_view"
}

# CPython for Windows from conda-forge, of the host's version, and PyPI's wheels for it.
gather_python() {
  local version
  version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  windows_python=$sysroot/python$version
  [[ ! -d $windows_python/Lib/site-packages/onnxruntime ]] || return 0
  say "Installing Python $version for Windows"
  CONDA_OVERRIDE_WIN=10 micromamba create -q -y -p "$windows_python" --platform win-64 --override-channels -c conda-forge \
    "python=$version" >/dev/null
  rm -rf "${windows_python:?}/lib"  # Wine would take it for Lib
  rm -f "$windows_python/DLLs/_wmi.pyd"  # it crashes Wine 8, and Python does without
  "$python" -m pip install -q --upgrade --no-compile --only-binary=:all: --platform win_amd64 \
    --target "$windows_python/Lib/site-packages" -r "$root/scripts/requirements-windows.txt"
}

# The build joins its files, so its commands are of no use here.
tidy_windows() {
  require_python_packages requirements-lint.txt
  say "clang-tidy for Windows"
  local headers flags
  headers=$(x86_64-w64-mingw32-g++-posix -print-file-name=include)/c++
  flags=(--target=x86_64-w64-mingw32 -std=c++20 -I"$root" -nostdinc++ -DNOGDI -DNOMINMAX -DWIN32_LEAN_AND_MEAN
    -D_WIN32_WINNT=0x0A00 -DGPUPOOL_HOST_COMPILER='""' -isystem{"$sysroot/include","$headers"{,/x86_64-w64-mingw32}}
    -isystem/usr/x86_64-w64-mingw32/include)
  "$python" scripts/tidy.py proto/os/windows/*.cpp tests/windows/*.cpp tests/common/processes.cpp -- "${flags[@]}"
}

# A Windows of its own, which stops when the script ends.
start_wine() {
  # With its manager of mounts, Python takes three times as long to import anything.
  export WINEPREFIX=$kit/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe,mountmgr.sys=;ucrtbase=n,b"
  export LC_ALL=C.UTF-8
  mkdir -p "$WINEPREFIX"
  trap 'wineserver -k' EXIT
  wineserver -p
  [[ -f $WINEPREFIX/system.reg ]] || say "Setting up Wine"
  # Its services inherit these descriptors, and would hold a pipe open.
  wineboot </dev/null &>/dev/null
  wine winecfg -v win10 </dev/null &>/dev/null
}
