# shellcheck shell=bash disable=SC2034
# Shared by the scripts here. Each is run as `SCRIPT CASE` in the build folder, and calls its function test_CASE.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
root=$(realpath "$here/../..")
sources=$here/sources
prefix=$PWD/prefix
# What CMake knows: build, libdir, clang, cmake, cpack, ctest.
# shellcheck source=/dev/null
source settings.sh
declare build libdir clang cmake cpack ctest
export PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig
unset CXXFLAGS LDFLAGS PBRICKS_PROVIDER

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# need PROGRAM...: skips the case without them.
need() {
  local program
  for program; do
    if ! command -v "$program" >/dev/null; then
      echo "skipped: $program is not installed"
      exit 77
    fi
  done
}

# prints TEXT COMMAND...: the command succeeds, and prints exactly this.
prints() {
  local output
  output=$("${@:2}") || fail "$2 exited with $? after printing '$output'"
  [[ $output == "$1" ]] || fail "$2 printed '$output', not '$1'"
}

# refuses TEXT COMMAND...: the command fails with a message that has this in it, however its lines are wrapped.
refuses() {
  local output
  if output=$("${@:2}" 2>&1); then fail "$2 succeeded"; fi
  [[ $(tr -s ' \n' ' ' <<<"$output") == *"$1"* ]] || fail "'$1' is not in: $output"
}

# Clang with the flags of the installed package.
compile() {
  local flags
  read -ra flags < <(pkg-config --cflags pbricks)
  "$clang" "${flags[@]}" -Wall -Wextra -Werror -c "$@"
}

link() {
  local flags
  read -ra flags < <(pkg-config --libs pbricks)
  "${linker:-$clang}" "$@" "${flags[@]}"
}

# configure PROJECT [OPTION...]
configure() { "$cmake" -S "$here/projects/$1" -B . --log-level=NOTICE -DCMAKE_PREFIX_PATH="$prefix" "${@:2}"; }

run_case() {
  need pkg-config
  rm -rf "work/$1"
  mkdir -p "work/$1"
  cd "work/$1"
  "test_$1"
  rm -rf "$PWD"
}
