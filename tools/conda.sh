#!/bin/bash
# Sourced by the scripts that need a current compiler, Abseil, gRPC or Boost. Debian's are too old.

# ROOT BUILD OPTION...: configures a build on conda-forge's packages, installing them if need be.
configure_with_conda() {
  local prefix=${CONDA_DIR:-$1/build-conda}
  if [[ ! -d $prefix/conda-meta ]]; then
    if ! command -v micromamba > /dev/null; then
      echo "$0: micromamba is missing; it is needed to install gRPC from conda-forge" >&2
      exit 1
    fi
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      libgrpc=1.83 gxx_linux-64=16 libboost-headers=1.91 gtest gmock benchmark
  fi
  # The system's libraries are for another compiler and another Abseil.
  PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=/nonexistent \
    cmake -S "$1" -B "$2" -G Ninja --log-level=WARNING -DASIO_INCLUDE_DIR=OFF \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_BUILD_RPATH="$prefix/lib" \
    -DPKG_CONFIG_USE_CMAKE_PREFIX_PATH=OFF -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
    -DCMAKE_C_COMPILER="$prefix/bin/x86_64-conda-linux-gnu-gcc" \
    -DCMAKE_CXX_COMPILER="$prefix/bin/x86_64-conda-linux-gnu-g++" "${@:3}"
}
