# Sourced. Unpacks Debian's Node for arm64 with its libraries, once, and sets `arm64`. Nothing is installed.

arm64="$PWD/.build/arm64"

unpack_arm64_node() {
  local mirror state
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | sed -n '\#/debian/$#p' | sed -n 1p)
  if [ -z "$mirror" ]; then
    echo 'The test for arm64 needs a Debian mirror among the sources of apt.' >&2
    return 1
  fi
  state=$(mktemp -d)
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/root"
  touch "$state/status"
  # Debian 13 is the first with Node 20.
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$state/list"
  local apt=(
    apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oAPT::Sandbox::User="$(id -un)" -oDebug::NoLocking=1
    -oDir::State="$state" -oDir::State::status="$state/status" -oDir::Cache="$state"
    -oDir::Etc::SourceList="$state/list" -oDir::Etc::SourceParts=-
  )
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends nodejs
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$state/root"; done
  ln -s usr/lib "$state/root/lib"
  mkdir -p "$(dirname "$arm64")"
  mv "$state/root" "$arm64"
  rm -r "$state"
}

[ -d "$arm64" ] || unpack_arm64_node
