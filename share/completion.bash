# Bash completion for ftshim. The commands and their flags come from the program's own help.

_ftshim() {
    local word=${COMP_WORDS[COMP_CWORD]} choices
    COMPREPLY=()
    if [ "$COMP_CWORD" = 1 ]; then
        choices=$("${COMP_WORDS[0]}" --help | awk '/^  [a-z]/ {print $1}')
    elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
        choices="--help $("${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  --/ {print $1}')"
    else
        return 0
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o bashdefault -o default -F _ftshim ftshim
