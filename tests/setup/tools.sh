#!/usr/bin/env bash
# Puts the test tools that are no system packages into $STRADDLE_TOOLS. What is there is kept.
#   tools.sh test|full|large|lint|sysroot
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=${STRADDLE_TOOLS:?}
mkdir -p "$tools"

# once NAME INPUT COMMAND...: runs the command unless it has succeeded for this file or folder.
once() {
    local stamp=$tools/.$1.done inputs=("$2")
    [ ! -d "$2" ] || inputs=("$2"/*)
    cat "${inputs[@]}" | cmp -s - "$stamp" && [ -e "$tools/$1" ] && return
    echo "Setting up $tools/$1"
    "${@:3}"
    cat "${inputs[@]}" >"$stamp"
}

python_tools() {
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install -q --disable-pip-version-check -r "$here/requirements.txt"
}

jars() {
    mvn -B -q -f "$here/pom.xml" -P"$1" dependency:copy-dependencies -DoutputDirectory="$tools/$1" \
        -Dmdep.stripVersion -Dstraddle.scratch="$tools/maven"
}

node_tools() {
    mkdir -p "$tools/node"
    cp "$here/package.json" "$tools/node/"
    npm install --silent --prefix "$tools/node" --no-package-lock --no-audit --no-fund
}

# conda_create NAME ARGUMENTS...
conda_create() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "The other JDKs, Spark and glibc 2.17 come from conda-forge: install micromamba, mamba or conda." >&2
        exit 1
    }
    echo "Setting up $tools/$1"
    rm -rf "${tools:?}/$1"
    "$conda" create -q -y -p "$tools/$1" --override-channels -c conda-forge "${@:2}" >/dev/null
}

# Links $tools/java/VERSION to a JDK of that version: the system's if it has one.
jdk() {
    local link=$tools/java/$1 javac attempt
    [ -x "$link/bin/javac" ] && return
    mkdir -p "$tools/java"
    for attempt in installed fetched; do
        [ $attempt = installed ] || conda_create "jdk$1" "openjdk=$1"
        for javac in /usr/lib/jvm/*/bin/javac "$tools/jdk$1/bin/javac"; do
            if [ -x "$javac" ] && "$javac" -version 2>&1 | grep -Eq "^javac (1\.)?$1(\.|$|-)"; then
                ln -sfn "$(dirname "$(dirname "$(readlink -f "$javac")")")" "$link"
                return
            fi
        done
    done
    echo "No JDK $1 could be set up." >&2
    exit 1
}

# spark NAME VERSION
spark() {
    compgen -G "$tools/$1/conda-meta/pyspark-$2*" >/dev/null || conda_create "$1" --no-deps "pyspark=$2"
}

# Large libraries with debug info: Arrow in Rust, and Debian's libjvm in C++.
large_rust() {
    mkdir -p "$tools/large_rust"
    cp "$here"/large_rust/* "$tools/large_rust/"
    MAKEFLAGS='' cargo build -q --release --manifest-path "$tools/large_rust/Cargo.toml"
}

criterion() {
    mkdir -p "$tools/criterion"
    cp "$here"/criterion/* "$tools/criterion/"
    MAKEFLAGS='' cargo bench -q --no-run --manifest-path "$tools/criterion/Cargo.toml"
}

large_cpp() {
    local folder=$tools/large_cpp
    [ -f "$folder/libjvm.debug" ] && return
    mkdir -p "$folder/unpacked"
    (cd "$folder/unpacked" && apt-get download -qq openjdk-17-dbg && dpkg-deb -x ./*.deb .)
    mv "$(find "$folder/unpacked" -name '*.debug' -printf '%s %p\n' | sort -n | tail -1 | cut -d' ' -f2-)" \
        "$folder/libjvm.debug"
    rm -rf "$folder/unpacked"
}

if [ "$1" = sysroot ] || [ "$1" = large ]; then
    [ -d "$tools/sysroot/conda-meta" ] || conda_create sysroot --no-deps sysroot_linux-64=2.17
    [ "$1" = large ] || exit 0
fi
once venv "$here/requirements.txt" python_tools
once readers "$here/pom.xml" jars readers
go tool pprof -h >/dev/null 2>&1 || true # a recent Go compiles it at its first use
once clients "$here/pom.xml" jars clients
if [ "$1" != test ]; then
    once rocksdb "$here/pom.xml" jars rocksdb
    spark spark 4.1
fi
if [ "$1" = full ] || [ "$1" = large ]; then
    for version in 8 11 17 21 25; do jdk "$version"; done
fi
if [ "$1" = large ]; then
    once large_rust "$here/large_rust" large_rust
    large_cpp
    once criterion "$here/criterion" criterion
    spark spark3 3.5
    once comet "$here/pom.xml" jars comet
fi
if [ "$1" = lint ]; then
    jdk 25
    once node "$here/package.json" node_tools
fi
