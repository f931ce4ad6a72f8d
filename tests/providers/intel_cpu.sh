#!/usr/bin/env bash
# Runs a test on Intel's OpenCL runtime for CPUs, which has real sub-groups. The first run fetches 500 MB.
#   intel_cpu.sh PROGRAM [ARGUMENT...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

runtime=$tools/intel-opencl
conda_environment "$runtime" intel-opencl-rt || { echo "skipped: it needs micromamba, mamba or conda" && exit 77; }
# With an older TBB loaded first, the loader lists no platform.
OCL_ICD_VENDORS=$runtime/etc/OpenCL/vendors LD_PRELOAD=$runtime/lib/libstdc++.so.6:$runtime/lib/libtbb.so.12 \
  PBRICKS_PROVIDER=opencl PBRICKS_SUB_GROUP=8 exec "$@"
