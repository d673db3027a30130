# shellcheck shell=bash
# Shared by the scripts: where things live, and how Debian packages arrive.

# shellcheck disable=SC2034  # The scripts use it.
project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
cache=${SONDE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sonde}
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# install_packages PACKAGE...: installs those that are missing, through sudo unless root.
install_packages() {
  command -v apt-get > /dev/null || die "this script installs Debian 12 packages; elsewhere, see docs/building.md"
  local package missing=() as_root=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  say "installing ${missing[*]}"
  mkdir -p "$cache"
  local alone=(flock "$cache/install.lock" "${as_root[@]}") # Tests run side by side, and apt does not.
  "${alone[@]}" apt-get -qq update
  "${alone[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "${missing[@]}" > /dev/null
}

# private_apt ARCH: prints the config file of an apt with its own state, fed by this machine's Debian mirrors.
# It leaves the machine's packages and architectures alone and needs no root. ARCH "source" gives source packages, and
# ARCH@SUITE those of another release, such as armhf@trixie.
private_apt() {
  local arch=${1%@*} kind=deb state=$cache/apt/$1 suite=
  if [[ $1 == *@* ]]; then suite=${1#*@}; fi
  if [ "$arch" = source ]; then kind=deb-src arch=$(dpkg --print-architecture); fi
  mkdir -p "$state"/{lists/partial,cache/archives/partial,empty}
  touch "$state/status"
  # shellcheck disable=SC2016  # apt expands these.
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
    awk -v kind=$kind -v suite="$suite" '$3 != "main" {next}
      suite == "" && $2 ~ /^bookworm/ {print kind, $0}
      suite != "" && $2 == "bookworm" {print kind, $1, suite, $3}' | sort -u > "$state/sources.list"
  [ -s "$state/sources.list" ] || die "apt has no Debian 12 (bookworm) source; add one under /etc/apt"
  cat > "$state/apt.conf" << CONF
APT::Architecture "$arch";
APT::Architectures { "$arch"; };
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Dir::Etc::sourcelist "$state/sources.list";
Dir::Etc::sourceparts "$state/empty";
Dir::State::lists "$state/lists";
Dir::State::status "$state/status";
Dir::Cache "$state/cache";
CONF
  # Not every suite carries every architecture. A package that is really missing fails its download.
  apt-get -qq -c "$state/apt.conf" update > "$state/update.log" 2>&1 || true
  echo "$state/apt.conf"
}

# unpack_foreign ARCH DEST [--alone] PACKAGE...: unpacks packages, with their dependencies unless --alone.
unpack_foreign() {
  local config debs deb dest=$2
  config=$(private_apt "$1")
  shift 2
  debs=$(mktemp -d)
  mkdir -p "$debs/partial" "$dest"
  if [ "$1" = --alone ]; then
    (cd "$debs" && apt-get -qq -c "$config" download "${@:2}")
  else
    apt-get -qq -c "$config" -y -d -o Dir::Cache::archives="$debs" install "$@" > /dev/null
  fi
  for deb in "$debs"/*.deb; do dpkg-deb -x "$deb" "$dest"; done
  # The files belong to whoever unpacks them, so a guest's mount would run as that user and not as root.
  find "$dest" -type f -perm /6000 -exec chmod ug-s {} +
  rm -rf "$debs"
}

# debian_source PACKAGE[@SUITE]: prints the folder that holds its unpacked source.
debian_source() {
  local dest=$cache/source/$1 package=${1%@*} config version
  if [ ! -d "$dest" ]; then
    install_packages dpkg-dev
    say "fetching the source of $1"
    config=$(private_apt "source${1#"$package"}") || exit
    rm -rf "$dest.part" && mkdir -p "$dest.part"
    # Newest first. A mirror may list a version whose files it does not carry.
    for version in $(apt-cache -c "$config" showsrc --only-source "$package" | awk '/^Version:/ {print $2}' | sort -rV) ""; do
      [ -n "$version" ] || die "cannot fetch the source of $1; see $dest.part/fetch.log"
      if (cd "$dest.part" && apt-get -qq -c "$config" source "$package=$version" >> fetch.log 2>&1); then break; fi
    done
    mv "$dest.part"/*/ "$dest"
    rm -rf "$dest.part"
  fi
  echo "$dest"
}

# cross_triplet PRESET: the GNU name of a cross preset's target.
cross_triplet() {
  case $1 in
    armhf*) echo arm-linux-gnueabihf ;;
    armel*) echo arm-linux-gnueabi ;;
    amd64*) echo x86_64-linux-gnu ;;
    arm64*) echo aarch64-linux-gnu ;;
    s390x*) echo s390x-linux-gnu ;;
    ppc32*) echo powerpc-linux-gnu ;;
  esac
}

# cross_compiler PRESET: the package of a cross preset's compiler. For this machine's own architecture, that is g++.
cross_compiler() {
  if [ "${1%-host}" = "$(dpkg --print-architecture)" ]; then echo g++; else echo "g++-$(cross_triplet "$1" | tr _ -)"; fi
}
