_supervise() {
    # bash breaks words at @ and :, which names hold, so the line is split here.
    local line=${COMP_LINE:0:COMP_POINT} words offer kept
    read -a words <<<"$line"
    [[ $line == *[^\\][[:space:]] ]] && words+=('')
    kept=${words[${#words[@]} - 1]%"${2//\\/}"}
    COMPREPLY=()
    while IFS=$'\t' read -r offer _; do
        [[ $offer == */ ]] && compopt -o nospace 2>/dev/null
        printf -v offer %q "${offer#"$kept"}"
        COMPREPLY+=("${offer/#\\~/\~}")
    done < <(supervise completions bash -- "${words[@]}" 2>/dev/null)
}
complete -F _supervise supervise
