#!/usr/bin/env bash
# Gives every kernel of the programs in a folder to a vendor's compiler, which needs no GPU.
#   vendor_compiler.sh ptxas|ocloc COMPILER PBRICKS FOLDER
set -euo pipefail

kind=$1 compiler=$2 pbricks=$3 programs=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $kind in
  ptxas) target=(--target ptx --arch sm_90) ;;
  ocloc) target=(--target spirv) ;;
esac

compile() {
  case $kind in
    ptxas) "$compiler" -arch=sm_90 "$1" -o "$work/out" ;;
    ocloc)
      "$compiler" compile -spirv_input -device pvc -file "$1" -out_dir "$work/ocloc" \
        -options -ze-fp32-correctly-rounded-divide-sqrt
      ;;
  esac
}

count=0 failures=0
for program in "$programs"/*; do
  "$pbricks" kernels "$program" >/dev/null 2>&1 || continue
  "$pbricks" emit "$program" "${target[@]}" --out "$work/${program##*/}" >"$work/files"
  mapfile -t files <"$work/files"
  for file in "${files[@]}"; do
    count=$((count + 1))
    if ! compile "$file" >"$work/log" 2>&1; then
      echo "$kind refuses ${file#"$work"/}:"
      cat "$work/log"
      failures=$((failures + 1))
    fi
  done
done
echo "$kind compiled $((count - failures)) of $count kernels"
((count > 0 && failures == 0))
