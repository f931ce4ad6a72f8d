# shellcheck shell=bash disable=SC2154
# The conda-forge route of common.sh.

conda_program() { command -v micromamba || command -v mamba || command -v conda; }

# conda_environment PREFIX PACKAGE...: makes the environment hold these. Fails if there is no program to do it.
conda_environment() {
  local prefix=$1 verb=create package program missing=()
  for package in "${@:2}"; do
    grep -qxF "$package" "$prefix/.requested" 2>/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  program=$(conda_program) || return 1
  say "To install from conda-forge into $prefix: ${missing[*]}"
  if [[ -d $prefix/conda-meta ]]; then verb=install; fi
  "$program" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}" ||
    die "$program could not install these"
  printf '%s\n' "${missing[@]}" >>"$prefix/.requested"
}

conda_set_up() {
  local package packages
  mapfile -t packages < <(listed 3 "$@" | grep -v ^optional:)
  conda_environment "$build/toolchain" "${packages[@]}" ||
    die "LLVM 22 cannot be had from apt here. That needs root or sudo, and a source with clang-22" \
      "(on Debian 12, the suite bookworm-security)." \
      "Add one, or install micromamba, mamba or conda, and run this again. Or install these yourself and set" \
      "PBRICKS_SETUP=none: $(listed 1 "$@" | sed 's/^unpack://' | xargs)"
  for package in $(listed 3 "$@" | sed -n 's/^optional://p'); do
    (conda_environment "$build/toolchain" "$package") || say "Going on without $package"
  done
  # conda-forge lacks these. Without them some tests skip, and GPUs have no math library.
  if have apt-get; then
    mapfile -t packages < <(apt_missing "$@" | sed -n 's/^unpack://p')
    for package in "${packages[@]}"; do
      say "To unpack into $tools, if apt has it: $package"
      apt_unpack "$package" 2>/dev/null || say "Going on without $package"
    done
  fi
  export PATH=$build/toolchain/bin:$PATH
  export CMAKE_PREFIX_PATH=$build/toolchain${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
}
