#!/usr/bin/env bash
# Kernels keep their identity, and the library its state, however a program is linked, started and ended.
# shellcheck source=tests/builds/common.sh
source "$(dirname "$0")/common.sh"

compile_values() {
  compile -fPIC -DVALUE=1 -DFUNCTION=One "$sources/value.cpp" -o one.o
  compile -fPIC -DVALUE=2 -DFUNCTION=Two "$sources/value.cpp" -o two.o
}

test_same_names_and_global_constructors() {
  compile_values
  compile "$sources/early.cpp"
  link early.o one.o two.o -o first
  link two.o one.o early.o -o last
  prints "12 1 2" ./first
  prints "12 1 2" ./last
}

test_libraries_opened_and_closed() {
  compile_values
  link -shared one.o -o a.so
  link -shared two.o -o b.so
  "$clang" "$sources/loader.cpp" -ldl -o loader
  prints 121 ./loader ./a.so ./b.so ./a.so
}

test_statics_exit_cleanly() {
  compile -fsanitize=address "$sources/statics.cpp"
  link -fsanitize=address statics.o -o app
  for _ in 1 2 3 4 5; do prints 42 ./app; done
}

test_kernel_type_shared_with_gcc() {
  need g++
  compile "$sources/kernels.cpp"
  g++ -std=c++20 -I"$prefix/include" -c "$sources/mixed_main.cpp"
  link kernels.o mixed_main.o -o first
  link mixed_main.o kernels.o -o last
  prints "native cpu" ./first
  prints "native cpu" ./last
}

run_case "$1"
