#!/usr/bin/env bash
# Checks for the system packages of a set, or installs those that are missing.
#   packages.sh check|install build|test|lint
set -euo pipefail

mode=$1
set_name=$2
compiler=${CC:-cc}
missing=()

has() { command -v "$1" >/dev/null; }
has_header() { echo "#include <$1>" | $compiler -E -x c - >/dev/null 2>&1; }
has_jdk() {
    local javac
    javac=$(readlink -f "$(command -v javac || echo none)")
    [ -f "${JAVA_HOME:-${javac%/bin/javac}}/include/jvmti.h" ]
}
has_library() { [ "$($compiler -print-file-name="$1")" != "$1" ]; }
has_clang_file() { [ -e "$(clang-14 -print-runtime-dir 2>/dev/null)/$1" ]; }
has_postgresql() { compgen -G '/usr/lib/postgresql/*/bin/pgbench' >/dev/null; }
has_venv() { python3 -c 'import ensurepip, venv' 2>/dev/null; }
has_browser() { has chromium || has chromium-browser || has google-chrome; }
has_font() { [ -n "$(fc-list 2>/dev/null)" ]; }

# need DEBIAN_PACKAGE TEST...
need() { "${@:2}" || missing+=("$1"); }

need gcc has "${compiler%% *}"
need libc6-dev has_header stdio.h
need libiberty-dev has_header libiberty/demangle.h
need zlib1g-dev has_header zlib.h
need libdw-dev has_header elfutils/libdw.h
need libdeflate-dev has_header libdeflate.h
need liblzma-dev has_header lzma.h
need libzstd-dev has_header zstd.h
need default-jdk-headless has_jdk
if [ "$set_name" != build ]; then
    need g++ has g++
    need rustc has rustc
    need check has_header check.h
    need pkg-config has pkg-config
    need libunwind-dev has_header libunwind.h
    need clang-14 has clang-14
    need libclang-rt-14-dev has_clang_file libclang_rt.fuzzer-x86_64.a
    need llvm-14 has llvm-symbolizer-14
    need lld-14 has ld.lld-14
    need mold has mold
    need xz-utils has xz
    need libdebuginfod1 has_library libdebuginfod.so.1
    need libjemalloc2 has_library libjemalloc.so.2
    need libtcmalloc-minimal4 has_library libtcmalloc_minimal.so.4
    need linux-perf has perf
    need google-perftools has google-pprof
    need curl has curl
    need postgresql has_postgresql
    need iproute2 has ip
    need procps has ps
    need time test -x /usr/bin/time
    need dwz has dwz
    need wget has wget
    need groff-base has groff
    need golang-go has go
    need libjna-java test -e /usr/share/java/jna.jar
    need python3-venv has_venv
    need chromium has_browser
    need fontconfig has fc-list
    need fonts-dejavu-core has_font
    need maven has mvn
    need binutils has objdump
    need ca-certificates test -d /etc/ssl/certs
fi
if [ "$set_name" = lint ]; then
    need clang-format-14 has clang-format-14
    need clang-tidy-14 has clang-tidy-14
    need shellcheck has shellcheck
    need npm has npm
fi

[ ${#missing[@]} -gt 0 ] || exit 0
if [ "$mode" = check ] || ! has apt-get; then
    echo "Missing, by their Debian names: ${missing[*]}" >&2
    echo "Install them, or on Debian and Ubuntu let 'make demo' do it." >&2
    exit 1
fi

echo "Installing: ${missing[*]}"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
