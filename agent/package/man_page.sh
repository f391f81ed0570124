#!/usr/bin/env bash
# Prints straddle(1), made from what the command says of itself.
#   man_page.sh COMMAND VERSION
set -euo pipefail

straddle=$1

# Turns help into roff. An option that an earlier command had too is only named.
to_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' | awk '
        function name_the_known() {
            if (known != "")
                print ".PP\nAs above:" substr(known, 1, length(known) - 1) "."
            known = ""
        }
        /^  straddle / { name_the_known(); sub(/^ +/, ""); print ".SS " $0; next }
        /^ +\\-/ {
            sub(/^ +/, "")
            at = index($0, "  ")
            flag = substr($0, 1, at - 1)
            help = substr($0, at)
            sub(/^ +/, "", help)
            if (seen[flag help]++) {
                match(flag, /\\-\\-[^ ]+/)
                known = known " \\fB" substr(flag, RSTART, RLENGTH) "\\fR,"
            } else {
                print ".TP\n\\fB" flag "\\fR\n\\&" help
            }
            next
        }
        /^ +[^ ]/ { sub(/^ +/, ""); print "\\&" $0 }
        END { name_the_known() }'
}

cat <<END
.TH STRADDLE 1 "" "Straddle $2"
.nh
.ad l
.SH NAME
straddle \\- profile programs that are half JVM and half native
.SH SYNOPSIS
.nf
\\fBstraddle\\fR \\-d 30 \\-f profile.html \\fIPID\\fR
\\fBstraddle run\\fR \\-f profile.html \\-\\- \\fIPROGRAM\\fR
\\fBjava\\fR \\-agentpath:libstraddle.so=start,event=cpu,file=profile.html ...
.fi
.SH DESCRIPTION
Straddle samples a process, joins its Java and native frames into one stack, and writes flame graphs,
JFR, pprof or text. The extension of a file picks its format.
With no command, it runs \\fBcollect\\fR.
Each option of the agent, \\fIname\\fR=\\fIvalue\\fR, is the flag \\-\\-\\fIname value\\fR.
.SH COMMANDS
END
for command in $("$straddle" --help | sed -n 's/^  straddle \([a-z]\+\).*/\1/p'); do
    "$straddle" "$command" --help
done | to_roff
cat <<'END'
.SH EXIT STATUS
0 on success, 1 on failure, 2 for bad usage, and 3 if there were fewer samples than
\fB\-\-min\-samples\fR. \fBrun\fR ends as its program did.
.SH SEE ALSO
The manual, which begins at \fIshare/doc/straddle/README.md\fR beside the command's \fIbin\fR folder.
END
