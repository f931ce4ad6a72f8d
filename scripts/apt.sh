# shellcheck shell=bash disable=SC2154
# The apt route of common.sh.

unpacked() { echo "$tools/${1%-22}"; }

# Prints the packages for these purposes that are neither installed nor unpacked.
apt_missing() {
  local package
  for package in $(listed 1 "$@"); do
    if [[ $package == unpack:* && -d $(unpacked "${package#unpack:}") ]]; then continue; fi
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${package#unpack:}" 2>/dev/null) != installed* ]]; then
      echo "$package"
    fi
  done
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_update() {
  if [[ -n ${apt_updated:-} ]]; then return; fi
  apt_updated=1
  say "Refreshing apt's package lists (apt-get update)"
  # One unreachable source must not stop the others from serving.
  as_root apt-get update -qq || say "Some lists could not be refreshed"
}

apt_offers_clang() { [[ $(apt-cache policy clang-22 2>/dev/null) == *Candidate:\ [0-9]* ]]; }

apt_can_provide() {
  have apt-get || return 1
  local missing
  missing=$(apt_missing "$@")
  if ! grep -qv '^unpack:\|^$' <<<"$missing"; then return 0; fi
  ((EUID == 0)) || have sudo || return 1
  LC_ALL=C apt_offers_clang || { apt_update && LC_ALL=C apt_offers_clang; }
}

apt_unpack() {
  local folder status=0
  mkdir -p "$tools"
  folder=$(mktemp -d "$tools/download.XXXXXX")
  (cd "$folder" && apt-get download -qq -o APT::Sandbox::User=root "$1" && dpkg-deb -x ./*.deb root &&
    mv root "$(unpacked "$1")") || status=$?
  rm -r "$folder"
  return "$status"
}

apt_set_up() {
  local package install=() unpack=()
  for package in $(apt_missing "$@"); do
    if [[ $package == unpack:* ]]; then unpack+=("${package#unpack:}"); else install+=("$package"); fi
  done
  if ((${#install[@]})); then say "To install with apt-get, removing nothing: ${install[*]}"; fi
  if ((${#unpack[@]})); then say "To unpack into $tools: ${unpack[*]}"; fi

  if ((${#install[@]})); then
    apt_update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove --no-install-recommends \
      "${install[@]}" || die "apt could not install these. PBRICKS_SETUP=conda leaves the system as it is."
  fi
  for package in "${unpack[@]}"; do
    apt_unpack "$package" || { apt_update && apt_unpack "$package"; } || die "could not download $package"
  done
}
