#!/usr/bin/env bash
# Builds the library for AArch64, and runs the tests of the runtime, the language and groups under qemu.
#   emulate.sh BUILD_FOLDER HOST_PLUGIN
set -euo pipefail
build=$1 plugin=$2
cd "$(dirname "$0")/../.."

for program in qemu-aarch64 apt-get; do
  command -v "$program" >/dev/null || { echo "skipped: $program is not installed" && exit 77; }
done
scripts/sysroot
cmake --preset aarch64 -B "$build" "-DPBRICKS_HOST_PLUGIN=$plugin" -DPBRICKS_BUILD_TESTS=ON
cmake --build "$build" --target pbricks_command runtime_test language_test groups_test
ctest --test-dir "$build" --output-on-failure --no-tests=error -R '^((runtime|language|groups)_test[.]cpu|neon)$'
