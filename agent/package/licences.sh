#!/usr/bin/env bash
# Collects the licences of the libraries that are linked statically, from their Debian packages.
#   licences.sh FOLDER
set -euo pipefail

folder=$1
mkdir -p "$folder"
{
    echo "These libraries are linked into Straddle's programs. Each one's terms are in NAME.txt, and"
    echo "the licences that those refer to are beside them. To get a library's source, run"
    echo "'apt-get source NAME=VERSION'. To link with another version of it, build Straddle again."
    echo
} >"$folder/README.txt"

for library in libiberty.a libz.a libdw.a libelf.a libdeflate.a liblzma.a libzstd.a libgcc.a; do
    path=$(realpath "$(${CC:-cc} -print-file-name=$library)")
    package=$(dpkg-query -S "$path" | cut -d: -f1) || {
        echo "The licence of $path is unknown, because it is from no Debian package." >&2
        exit 1
    }
    read -r name version < <(dpkg-query -W -f '${source:Package} ${source:Version}\n' "$package")
    printf '%-12s %s=%s\n' "$library" "$name" "$version" >>"$folder/README.txt"
    cp "/usr/share/doc/$package/copyright" "$folder/$name.txt"
done
cp /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2,LGPL-2.1,LGPL-3} "$folder"
