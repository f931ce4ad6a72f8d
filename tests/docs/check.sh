#!/usr/bin/env bash
# check.sh PAGE... -- COMPILER OPTION...
#
# Compiles the cpp blocks of each page, and checks that its links to files lead somewhere.
# A page's blocks follow each other in one function, so a later one may use an earlier one's names. The usual
# headers are included, and pb is pbricks. A comment on a line before a block changes that:
#   <!-- given: int n = 4; -->   is compiled before the block, unseen by the reader
#   <!-- file scope -->          puts the block outside the function, as a block that defines main always is
# A listing of declarations that is no program is fenced as c++ instead.
set -euo pipefail

pages=()
while [[ $1 != -- ]]; do
  pages+=("$1")
  shift
done
shift

extract() {
  awk '
    function place() { return "#line " FNR + 1 " \"" FILENAME "\"\n" }
    /^<!-- given: .* -->$/ { given = given substr($0, 13, length($0) - 16) "\n" }
    /^<!-- file scope -->$/ { outside = 1 }
    /^ *```cpp$/ { open = 1; block = given place(); given = ""; next }
    open && /^ *```$/ {
      if (outside) { top = top block } else { body = body "{\n" block; ends = ends "}" }
      open = outside = 0
    }
    open && /^int main\(/ { outside = 1 }
    open && /^#include/ { top = $0 "\n" top; $0 = "" }
    open { block = block $0 "\n" }
    END {
      if (top body == "") exit
      split("algorithm array cmath cstdio numeric utility vector pbricks/pbricks.hpp", headers)
      for (i in headers) print "#include <" headers[i] ">"
      print "namespace pb = pbricks;\n" top "void Page() {\n" body ends "}"
    }' "$1"
}

# shellcheck disable=SC2016
links() { sed '/^ *```/,/^ *```/d; s/`[^`]*`//g' "$1" | grep -oP '\]\(\K[^):#]+(?=[)#])'; }

status=0
for page in "${pages[@]}"; do
  code=$(extract "$page")
  if [[ -n $code ]]; then "$@" -std=c++20 -fsyntax-only -w -x c++ - <<<"$code" || status=1; fi
  while read -r link; do
    [[ -e $(dirname "$page")/$link ]] || { echo "$page: there is no $link" && status=1; }
  done < <(links "$page")
done
exit "$status"
