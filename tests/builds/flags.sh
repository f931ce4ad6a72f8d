#!/usr/bin/env bash
# Kernels are compiled, and right, whatever flags the user builds with.
# shellcheck source=tests/builds/common.sh
source "$(dirname "$0")/common.sh"

works_with() {
  compile "$@" "$sources/kernels.cpp" "$sources/main.cpp"
  link "$@" kernels.o main.o -o app
  prints cpu ./app
}

with_lld() { works_with -Qunused-arguments -fuse-ld=lld "$@"; }

test_unoptimized() { works_with -O0; }
test_optimized() { works_with -O3; }
test_debug_information() { works_with -O2 -g; }
test_native_processor() { works_with -O2 -march=native; }
test_fast_math() { works_with -O2 -ffast-math; }
test_sanitizers() { works_with -O1 -fsanitize=address,undefined -fno-sanitize-recover=all; }
test_thin_lto() { with_lld -O2 -flto=thin; }
test_full_lto() { with_lld -O2 -flto=full; }

stays_compiled_with() {
  compile "$@" "$sources/language.cpp"
  link "$@" language.o -o app
  prints compiled ./app
}

test_strict_floating_point() { stays_compiled_with -O2 -ffp-model=strict -fPIC -fsemantic-interposition; }
test_instrumentation() { stays_compiled_with -O0 -finstrument-functions -D_GLIBCXX_DEBUG; }
test_hardening() {
  stays_compiled_with -O2 -D_FORTIFY_SOURCE=3 -D_GLIBCXX_ASSERTIONS -ftrivial-auto-var-init=pattern -ftrapv \
    -fstack-protector-all -fsanitize=undefined -fsanitize-trap=all
}

# These change the layout of std::string or std::vector, so none may cross into the library.
crosses_no_standard_type() {
  compile "$@" "$sources/boundary.cpp"
  link boundary.o -o app
  prints "cpu:0 cpu:0 cpu 4950 absent refused" ./app
}

test_old_string_abi() { crosses_no_standard_type -D_GLIBCXX_USE_CXX11_ABI=0; }
test_debug_containers() { crosses_no_standard_type -D_GLIBCXX_DEBUG; }

# The macro is how libc++ makes itself known; the library need not be installed.
test_other_standard_library() { refuses "without -stdlib=libc++" compile -D_LIBCPP_VERSION "$sources/boundary.cpp"; }

test_gcov_coverage() {
  works_with --coverage
  [[ -s kernels.gcda ]] || fail "no counters were written"
}

test_source_coverage() {
  works_with -fprofile-instr-generate -fcoverage-mapping
  [[ -s default.profraw ]] || fail "no counters were written"
}

test_no_exceptions_in_other_files() {
  compile "$sources/kernels.cpp"
  compile -fno-exceptions -fno-rtti "$sources/main.cpp"
  link kernels.o main.o -o app
  prints cpu ./app
}

test_gcc_alone() {
  need g++
  local flags
  read -ra flags < <(pkg-config --variable=native_cflags pbricks)
  linker=g++ link "${flags[@]}" -Wall -Wextra -Wpedantic -Werror "$sources/kernels.cpp" "$sources/main.cpp" -o app
  prints native ./app
}

run_case "$1"
