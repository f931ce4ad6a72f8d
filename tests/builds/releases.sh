#!/usr/bin/env bash
# Programs that were built with an earlier release run on this library.
# shellcheck source=tests/builds/common.sh
source "$(dirname "$0")/common.sh"

released=$here/released

compile_released() { "$clang" -std=c++20 -ffp-contract=off -I"$released/include" -c "$@"; }

test_released_program() {
  compile_released "$sources/released.cpp"
  link released.o -o app
  prints ok ./app "$released/kernels"
}

# The linker keeps one copy of each inline function, from either release's headers.
test_released_file_beside_a_new_one() {
  compile_released "$sources/mixed_main.cpp" -o old.o
  compile "$sources/kernels.cpp"
  link old.o kernels.o -o old_first
  prints "native cpu" ./old_first
  link kernels.o old.o -o new_first
  prints "native cpu" ./new_first
}

test_released_cluster_program() {
  need mpicxx
  local flags libraries
  read -ra flags < <(mpicxx --showme:compile)
  read -ra libraries < <(mpicxx --showme:link)
  compile_released "${flags[@]}" "$sources/ranks.cpp"
  link ranks.o "${libraries[@]}" -o app
  OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_pml=ob1 prints "1 2 3 3, then refused" ./app
}

test_released_symbols() {
  need nm readelf
  local library=$prefix/$libdir/libpbricks.so.0.1
  [[ $(readelf -d "$library") == *'soname: [libpbricks.so.0.1]'* ]] || fail "the soname has changed"
  nm --dynamic --defined-only --just-symbols "$library" | LC_ALL=C sort >present.txt
  prints "" env LC_ALL=C comm -23 "$released/symbols.txt" present.txt
}

run_case "$1"
