#!/usr/bin/env bash
# Each way of getting the library, tried by a small project of its own.
# shellcheck source=tests/builds/common.sh
source "$(dirname "$0")/common.sh"

# Every other case uses this prefix, so all of them also show that it can be moved.
test_install() {
  "$cmake" --install "$build" --prefix "$PWD/original" >/dev/null
  rm -rf "$prefix"
  mv original "$prefix"
  if grep -rlIF -e "$PWD/original" -e "$root/include" "$prefix"; then fail "these name a path that will not exist"; fi
  if grep -rlIE '#include <(llvm|tbb|oneapi|boost)|find_(package|dependency)\((LLVM|TBB)' "$prefix"; then
    fail "these need development files that a user does not have"
  fi
  "$prefix/bin/pbricks" devices >/dev/null
}

builds_and_prints() {
  "$cmake" --build . --target "$1" --parallel "$(nproc)"
  prints "$2" "./$1"
}

# A prefix whose plugin the case may change, and whose name needs quoting.
copy_prefix() {
  cp -al "$prefix" "other prefix"
  plugin="other prefix/$libdir/pbricks/pbricks-plugin.so"
  cp --remove-destination "$prefix/$libdir/pbricks/pbricks-plugin.so" "$plugin"
  prefix="$PWD/other prefix"
}

test_find_package() {
  copy_prefix
  configure installed -DCMAKE_CXX_COMPILER="$clang"
  builds_and_prints linked cpu
}

test_cluster() {
  need mpicxx g++
  if ldd "$prefix/$libdir/libpbricks.so" | grep libmpi; then fail "the library depends on MPI"; fi
  configure cluster -DCMAKE_CXX_COMPILER=g++
  OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_pml=ob1 builds_and_prints ranks "1 2 3 3, then refused"
  rm -r CMakeCache.txt CMakeFiles
  refuses "needs MPI" configure cluster -DCMAKE_CXX_COMPILER=g++ -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
}

test_changed_plugin() {
  need ccache ninja
  copy_prefix
  export CCACHE_DIR=$PWD/ccache CCACHE_CONFIGPATH=/dev/null CCACHE_STATSLOG=$PWD/outcomes
  configure installed -G Ninja -DCMAKE_CXX_COMPILER="$clang" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  local object
  object=$(ninja -t targets all | sed -n 's/^\(.*linked.*main.cpp.o\):.*/\1/p')
  outcome() { : >outcomes && ninja "$object" >&2 && sed -n 's/^\(cache_miss\|.*_cache_hit\)$/&/p' outcomes; }
  # ccache distrusts files written in the present second.
  touch -d '1 minute ago' "$plugin"
  prints cache_miss outcome
  prints "" outcome
  rm "$object"
  [[ $(outcome) == *_hit ]] || fail "ccache cannot cache a file with kernels"
  echo >>"$plugin"
  prints cache_miss outcome
}

test_add_kernels_with_gcc() {
  need g++
  configure installed -DCMAKE_CXX_COMPILER=g++ -DPBRICKS_CLANG="$clang"
  builds_and_prints mixed "native cpu"
  builds_and_prints loop "native cpu 16 23"
}

test_wrong_clang() {
  need g++
  # Few machines have two Clangs, so the project is told that its compiler is an old one.
  echo 'set(CMAKE_CXX_COMPILER_VERSION 17.0.6)' >old.cmake
  local old=(-DCMAKE_CXX_COMPILER="$clang" -DCMAKE_PROJECT_INCLUDE="$PWD/old.cmake")
  refuses "is Clang 17.0.6. Configure a new build folder with -DCMAKE_CXX_COMPILER=clang++-22" configure installed "${old[@]}"
  refuses "Install clang-22, or name it with -DPBRICKS_CLANG" \
    configure installed "${old[@]}" -DPBRICKS_ALLOW_OTHER_CLANG=ON -DPBRICKS_CLANG=g++
  configure installed "${old[@]}" -DPBRICKS_CLANG="$clang"
}

test_pkg_config() {
  need make
  make -f "$here/projects/make/Makefile" VPATH="$sources"
  prints cpu ./app
}

test_debian_package() {
  need dpkg-deb dpkg-shlibdeps
  if ! dpkg -S "$(realpath "$clang")" >/dev/null; then
    echo "skipped: the library was not built from Debian's packages"
    exit 77
  fi
  "$cpack" --config "$build/CPackConfig.cmake" -B . -G DEB
  local depends package
  depends=$(dpkg-deb --field pbricks_*.deb Depends)
  for package in clang-22 libtbb libsleef libstdc++6; do
    [[ $depends == *"$package"* ]] || fail "$package is not in: $depends"
  done
  [[ $depends != *-dev* ]] || fail "a development package is in: $depends"
  dpkg-deb -x pbricks_*.deb root
  [[ -s root/usr/share/doc/pbricks/THIRD_PARTY.md ]] || fail "the notices are missing"
  prefix=$PWD/root/usr configure installed -DCMAKE_CXX_COMPILER="$clang"
  builds_and_prints linked cpu
}

# Configures a project that fetches the source tree, as it is now, from a git URL.
fetch() {
  need git
  git init -q -b main origin
  (cd "$root" && cp -r CMakeLists.txt THIRD_PARTY.md cmake codegen frontend include ir runtime tools "$OLDPWD/origin")
  git -C origin add -A
  git -C origin -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm "The tree"
  prefix=${CMAKE_PREFIX_PATH:-} configure fetched -DCMAKE_CXX_COMPILER="$clang" -DURL="file://$PWD/origin"
}

test_subproject_leaves_its_parent_alone() {
  fetch
  [[ $("$ctest" -N) == *"Total Tests: 0"* ]] || fail "the parent gained tests"
}

test_fetch_content_slow() {
  fetch
  builds_and_prints linked cpu
}

# To change the list on purpose, copy the file that the failure names over exported_symbols.txt.
test_exported_symbols() {
  need nm
  # Whether an exception's vtable is emitted depends on the optimiser. Its typeinfo stands for the class.
  nm --dynamic --defined-only --demangle "$prefix/$libdir/libpbricks.so" | cut -d ' ' -f 3- |
    sed -E -e '/^(vtable|typeinfo name) for pbricks::/d' -e 's/\[abi:cxx11\]//' \
      -e 's/std::__cxx11::basic_string<char, [^>]*>, [^>]*> ?>/std::string/g' \
      -e 's/std::basic_string_view<char, [^>]*> ?>/std::string_view/g' | LC_ALL=C sort -u >exported_symbols.txt
  diff "$here/exported_symbols.txt" exported_symbols.txt || fail "the library now exports $PWD/exported_symbols.txt"
}

run_case "$1"
