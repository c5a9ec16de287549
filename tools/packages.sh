#!/bin/bash
# Sourced by tools/run and .ci/run.

# Installs those of the named Debian packages that are missing. Other systems are only told.
need() {
  if ! command -v apt-get > /dev/null; then
    echo "This needs what Debian calls: $*. CMake will name any library that is missing." >&2
    command -v cmake > /dev/null || { echo "cmake is missing." >&2 && exit 1; }
    return
  fi

  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package; do
    dpkg-query --show --showformat='${Status}' "$package" 2> /dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo > /dev/null; then
      echo "Missing packages. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing missing packages: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}
