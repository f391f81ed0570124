#!/usr/bin/env bash
# Runs every formatter check, linter and type checker. The arguments are the C compiler's flags.
set -euo pipefail

tools=${STRADDLE_TOOLS:?}
node_bin=$tools/node/node_modules/.bin
files() { git ls-files -co --exclude-standard -z "$@"; }

echo "clang-format"
files '*.[ch]' '*.cpp' '*.java' | xargs -0 clang-format-14 --dry-run -Werror
echo "clang-tidy"
# By default the analyzer takes minutes over the paths of a few parsers.
depth=(-Xclang -analyzer-config -Xclang max-nodes=40000)
files '*.c' | xargs -0 -P "$(nproc)" -I{} clang-tidy-14 --quiet {} -- "${depth[@]}" "$@" 2>&1 | sed '/warnings generated/d'
files '*.cpp' | xargs -0 -P "$(nproc)" -I{} clang-tidy-14 --quiet {} -- -x c++ -std=c++17 -I. -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" 2>&1 | sed '/warnings generated/d'

echo "javac -Xlint"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
spark_jars=$(find "$tools/spark" -type d -path '*/pyspark/jars')
files 'java-test/java/*' 'java-test/tools/*' 'java-test/traced/*.java' 'java-test/hazards/*.java' 'agent/java/straddle/*.java' | xargs -0 "$JAVA_HOME/bin/javac" -Xlint:all,-path,-classfile -Werror -proc:none -encoding UTF-8 \
    -cp "$tools/readers/*:$tools/clients/*:$tools/rocksdb/*:$spark_jars/*" -d "$scratch"

files 'java-test/modern/*.java' | xargs -0 "$tools/java/25/bin/javac" -Xlint:all -Werror -d "$scratch"

echo "rustc"
files 'java-test/*.rs' | MAKEFLAGS='' xargs -0 -n 1 rustc --edition 2021 --crate-type cdylib -D warnings --emit metadata --out-dir "$scratch"
echo "ruff"
"$tools/venv/bin/ruff" check --quiet --no-cache tests
"$tools/venv/bin/ruff" format --quiet --no-cache --check tests
echo "eslint and tsc"
NODE_PATH=$tools/node/node_modules "$node_bin/eslint" --config tests/lint/eslint.config.cjs agent/viewer
"$node_bin/tsc" --noEmit --allowJs --checkJs --strict --target es2022 --module es2022 agent/viewer/main.js
echo "shellcheck"
files '*.sh' .ci/run | xargs -0 shellcheck
