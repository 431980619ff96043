#!/bin/sh
# Stands in for git on a command's PATH, and runs check.sh before it.
files=${0%/bin/git}
. "$files/variables"

# The check goes in as an alias before the subcommand, so that git applies -C and -c to it too.
check() {
    at=option
    for word do
        shift
        case $at,$word in
        option,-C | option,-c | option,--git-dir | option,--work-tree | option,--namespace) at=value ;;
        value,*) at=option ;;
        option,--help | option,--version | option,status | option,diff | option,log | option,show) return 0 ;;
        option,config | option,init | option,clone | option,rev-* | option,ls-* | option,cat-file) return 0 ;;
        option,-*) ;;
        option,*)
            set -- "$@" -c 'alias.hearth-check=!"$HEARTH_GIT_FILES/check"' hearth-check
            at=rest
            ;;
        esac
        set -- "$@" "$word"
    done
    [ $at != rest ] || HEARTH_GIT_FILES=$files "$git" "$@"
}

(check "$@") </dev/null >&2 || exit
if [ "$1" = clean ]; then
    shift
    set -- clean -e /.hearth -e /.agents "$@" # which cannot be removed
fi
exec "$git" "$@"
