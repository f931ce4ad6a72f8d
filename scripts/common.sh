# shellcheck shell=bash
# Shared by the scripts in this folder: gets what is missing, then configures the build folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${PBRICKS_BUILD_DIR:-$root/build}")
tools=${XDG_CACHE_HOME:-$HOME/.cache}/pbricks-tools
jobs=${PBRICKS_JOBS:-$(nproc)}

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# listed COLUMN PURPOSE...: the names that packages.txt has for these purposes.
listed() {
  awk -v column="$1" -v purposes=" ${*:2} " \
    '!/^#/ && NF && index(purposes, " " $2 " ") && $column != "-" { print $column }' "$root/scripts/packages.txt"
}

# shellcheck source=scripts/apt.sh
source "$root/scripts/apt.sh"
# shellcheck source=scripts/conda.sh
source "$root/scripts/conda.sh"

# set_up PURPOSE...: from apt where it offers LLVM 22, else from conda-forge. PBRICKS_SETUP overrides that.
set_up() {
  local route=${PBRICKS_SETUP:-auto}
  mkdir -p "$build"
  if [[ $route == auto ]]; then
    if [[ ! -d $build/toolchain ]] && apt_can_provide "$@"; then route=apt; else route=conda; fi
  fi
  # A later call must not mix in the other route.
  PBRICKS_SETUP=$route
  case $route in
    apt) apt_set_up "$@" ;;
    conda) conda_set_up "$@" ;;
    none) ;;
    *) die "PBRICKS_SETUP is '$route'; it can be auto, apt, conda or none" ;;
  esac
  # Debian 12 has no package of this one header.
  if [[ $route != none && " $* " == *" build "* && ! -f /usr/include/vk_mem_alloc.h ]]; then
    conda_environment "$tools/vma" vulkan-memory-allocator ||
      say "Going on without the vulkan provider: install libvulkan-memory-allocator-dev, or micromamba, mamba or conda"
  fi
}

# configure [CMAKE OPTION...]: a folder that is configured already keeps its generator and launcher.
configure() {
  local options=()
  if [[ ! -f $build/CMakeCache.txt ]]; then
    # The tests need packages of their own, so only prepare_tests turns them on.
    options+=(-DPBRICKS_BUILD_TESTS=OFF)
    if have ninja; then options+=(-G Ninja); fi
    if have ccache; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  fi
  cmake -S "$root" -B "$build" --log-level=NOTICE "${options[@]}" "$@"
}

# compile TARGET...
compile() { cmake --build "$build" --parallel "$jobs" --target "$@"; }

prepare_tests() {
  set_up build test
  # Debian's PoCL takes no SPIR-V, and its lavapipe ends long loops early.
  if ! conda_environment "$tools/pocl" pocl-cpu=7.1 ||
    ! conda_environment "$tools/lavapipe" mesa-lavapipe=26.2 vulkan-validation-layers; then
    local problem="the opencl, level-zero and vulkan tests need PoCL and lavapipe from conda-forge: install micromamba, mamba or conda"
    [[ -z ${CI:-} ]] || die "$problem"
    say "Skipping some tests: $problem"
  fi
  configure -DPBRICKS_BUILD_TESTS=ON ${CI:+-DPBRICKS_WERROR=ON}
}
