#compdef supervise
_supervise() {
    local offer help
    local -a offers folders
    supervise completions zsh -- "${(@Q)words[1,CURRENT]}" 2>/dev/null | while IFS=$'\t' read -r offer help; do
        if [[ $offer == */ ]]; then folders+=("$offer"); else offers+=("${offer//:/\\:}${help:+:$help}"); fi
    done
    compadd -S '' -a folders
    _describe supervise offers
}
if [[ $funcstack[1] == _supervise ]]; then _supervise; else compdef _supervise supervise; fi
