# shellcheck shell=bash
# Completion for bash, and for zsh after `bashcompinit`. All words but the events come from the
# command's help.

_straddle() {
    local straddle=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]}
    local before=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} commands help words
    commands=$("$straddle" --help | sed -n 's/^  straddle \([a-z]\+\).*/\1/p')
    if ((COMP_CWORD > 1)) && grep -qxF -- "$command" <<<"$commands"; then
        commands=
    else
        command=collect
        ((COMP_CWORD == 1)) || commands=
    fi
    help=$("$straddle" "$command" --help)

    # With no words, the shell completes file names.
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        words=
    elif [[ $before == -e || $before == --event ]]; then
        words="cpu itimer ctimer wall offcpu alloc lock nativemem nativelock page-faults context-switches"
        words+=" minor-faults major-faults cycles instructions cache-references cache-misses bus-cycles"
        words+=" branch-instructions branch-misses L1-dcache-load-misses LLC-load-misses dTLB-load-misses"
    elif [[ $before == -o || $before == --output ]]; then
        words=$(sed -n 's/^ *--\([a-z]\+\) \(\[N\]\)\? *Write .*/\1/p' <<<"$help")
        words+=" tree"
    elif [[ $before == -* ]] && grep -qE -- "^ +(-., )?$before(, --[a-z-]+)? [A-Za-z]" <<<"$help"; then
        words=$(sed -n "s/^ *\(-., \)\?$before\(, --[a-z-]\+\)\? \([a-z|]\+\)  .*/\3/p" <<<"$help" | tr '|' ' ')
    elif [[ $word == -* ]]; then
        words="--help $(sed -n 's/^ *\(-., \)\?\(--[a-z-]\+\).*/\2/p' <<<"$help")"
    elif [[ ${help%%$'\n'*} == *"PID|NAME"* ]]; then
        words="$commands $("$straddle" ps 2>/dev/null | sed -n 's/^ *\([0-9]\+\) .*/\1/p')"
    fi
    # shellcheck disable=SC2207 # no word holds a space, and zsh has no mapfile
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}

complete -o default -F _straddle straddle
