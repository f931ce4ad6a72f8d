#!/usr/bin/env bash
# aarch64.sh SYSROOT COMMAND CLANG FLAG...: every kernel in aarch64_samples.cpp is lowered for AArch64.
set -euo pipefail

sysroot=$1 command=$2
source=$(dirname "$0")/aarch64_samples.cpp
if [[ ! -d $sysroot ]]; then
  echo "skipped: it needs AArch64's headers, which scripts/sysroot unpacks"
  exit 77
fi

"${@:3}" -std=c++20 --target=aarch64-linux-gnu "--sysroot=$sysroot" -isystem "$sysroot/usr/include/eigen3" \
  -c "$source" -o aarch64_samples.o
listing=$("$command" kernels aarch64_samples.o)
echo "$listing"
[[ $(grep -c 'can be offloaded' <<<"$listing") == $(grep -c '^  Lower(' "$source") ]]
