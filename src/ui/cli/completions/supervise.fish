function __supervise_offers
    set -l word (commandline -ct | string unescape)
    supervise completions fish -- (commandline -opc) "$word" 2>/dev/null
end
complete -c supervise -f -k -a '(__supervise_offers)'
