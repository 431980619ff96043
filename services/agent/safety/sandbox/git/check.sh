#!/bin/sh
# `check SUBCOMMAND ARGUMENT...`: fails if git would do this otherwise than outside the sandbox, or only in part.
# It runs in the sandbox, at the top of the repository. The variables that it does not set come from setup.py.
files=${0%/check}
. "$files/variables"
newline='
'

refuse() {
    printf 'git: The sandbox %s. Nothing was changed.\n' "$1"
    exit 1
}

can_read() {
    if [ -d "$1" ]; then ls "$1"; else head -c 1 "$1"; fi >/dev/null 2>&1
}

# Git passes over a missing file without a word, and here a hidden file looks like a missing one.
require() {
    case $1 in
    /dev/null | "$workspace"/*) [ -L "$1" ] || return 0 ;;
    /* | ../*) ;;
    *) [ -L "$1" ] || return 0 ;;
    esac
    can_read "$1" || refuse "cannot read $1, $2"
}

check_config() {
    if [ "$GIT_CONFIG_GLOBAL" = "$config" ] && ! "$git" config hearth.copied >/dev/null; then
        refuse "has no copy of your git config, which takes git 2.32 and a config that git can read"
    fi
    "$git" config --local --null --path --get-regexp '^(include(if\..*)?\.path|core\.(attributes|excludes)file)$' |
        tr '\0' '\n' | while read -r key && read -r file; do
        case $key in include*) file=${file#../} ;; esac # it is named from .git
        require "$file" "which this repository's config names"
    done || exit
}

check_hooks() {
    hooks=$("$git" rev-parse --git-path hooks)
    require "$hooks" "which holds git's hooks"
    [ -d "$hooks" ] && hooks=$(cd "$hooks" && pwd -P) || return 0
    for hook in "$hooks"/*; do
        case $verb,${hook##*/} in
        *,*.*) continue ;;
        push,pre-push | switch,post-checkout | checkout,post-checkout) ;;
        push,* | switch,* | checkout,* | *,pre-push) continue ;;
        esac
        [ ! -L "$hook" ] || can_read "$hook" || refuse "cannot read the hook $hook"
        case $newline$blind_hooks in
        *"$newline$hook$newline"*)
            file=${blind_hooks#*"$hook$newline"}
            refuse "hides ${file%%"$newline"*}, which the hook ${hook##*/} uses"
            ;;
        esac
    done
}

# An ignored file is left out without a word, and the sandbox's ignore file has a line for each credential file.
name_files_left_out() {
    [ "$PWD" = "$workspace" ] || return 0
    printf %s "$hidden" | "$git" check-ignore --verbose --stdin | while IFS='	' read -r rule file; do
        case $rule in "$files"/*:/*) echo "git: $file looks like a file of credentials, so it is not added." ;; esac
    done
}

# The first file that these arguments of git's list, and that cannot be written here.
first_closed() {
    set -- "$@" --
    count=$#
    while IFS= read -r path; do
        case $path in "$PWD"/*) set -- "$@" ":(literal)${path#"$PWD"/}" ;; esac
    done <<END
$closed
END
    [ $# = $count ] || "$git" "$@" | head -n 1
}

first_read_only_folder() {
    "$git" -c core.quotePath=off diff-tree -r --name-only "$1" "$2" | while IFS= read -r path; do
        path=./$path
        if [ -d "${path%/*}" ] && [ ! -w "${path%/*}" ]; then echo "${path%/*}" && break; fi
    done
}

# A filter that fails stops git with some of the files changed, so the filters are tried in a folder apart.
filters_work() (
    scratch=$(mktemp -d "$files/try-XXXXXX") && mkdir "$scratch/tree" || exit
    trap 'rm -rf "$scratch"' EXIT
    GIT_DIR=$("$git" rev-parse --absolute-git-dir)
    export GIT_DIR GIT_INDEX_FILE="$scratch/index" GIT_WORK_TREE="$scratch/tree"
    cd "$GIT_WORK_TREE" && "$git" -c core.splitIndex=false read-tree "$2" || exit
    "$git" diff-tree -r --name-only --diff-filter=d "$1" "$2" | "$git" check-attr --cached --stdin filter |
        sed -e '/: filter: unspecified$/d' -e 's/: filter: .*//' | "$git" checkout-index --stdin
)

check_move() {
    from=$("$git" rev-parse --quiet --verify HEAD || "$git" hash-object -t tree /dev/null)
    [ "$verb" != merge ] || from=$("$git" merge-base HEAD "$1" 2>/dev/null) || return 0
    file=$(first_closed diff-tree -r --name-only "$from" "$1")
    [ -n "$file" ] || [ -z "$forced" ] || file=$(first_closed diff-index --name-only "$1")
    [ -n "$file" ] || file=$(first_read_only_folder "$from" "$1")
    [ -z "$file" ] || refuse "keeps $file from being changed, which this $verb needs"
    if "$git" config --get-regexp '^filter\.' >/dev/null; then
        filters_work "$from" "$1" || refuse "cannot run a filter that this $verb needs"
    fi
}

check_tracking() {
    case $untracked,$closed in
    ,*"/.git/config$newline"*) refuse "keeps .git/config read-only, where git must note that the branch tracks $1" ;;
    esac
}

check_switch() {
    targets= forced= new= untracked= is_name= after_dashes=
    for word do
        [ -z "$after_dashes" ] || return 0 # it names files, so the branch stays
        if [ -n "$is_name" ]; then is_name= && continue; fi
        case $verb,$word in
        *,--) after_dashes=yes ;;
        *,-) targets="$targets @{-1}" ;;
        *,-f | *,--force | *,--discard-changes | reset,--hard) forced=yes ;;
        *,--no-track | *,--no-guess | *,--detach) untracked=yes ;;
        *,-t | *,--track*) new=yes ;;
        switch,--orphan) check_move "$("$git" hash-object -t tree /dev/null)" ;;
        switch,-*[cC] | switch,--*create | checkout,-*[bB] | checkout,--orphan) new=yes is_name=yes ;;
        *,-*) ;;
        *)
            if "$git" rev-parse --quiet --verify "$word^{commit}" >/dev/null 2>&1; then
                targets="$targets $word"
            elif [ "$verb" = checkout ] && [ -e "$GIT_PREFIX$word" ]; then
                return 0
            elif [ "$verb" = checkout ] || [ "$verb" = switch ]; then
                remote=$("$git" for-each-ref --count=1 --format='%(refname:short)' "refs/remotes/*/$word")
                [ -z "$remote" ] || check_tracking "$remote"
            fi
            ;;
        esac
    done
    [ "$verb" != reset ] || [ -n "$forced" ] || return 0
    for target in $targets; do
        case $new,$("$git" rev-parse --symbolic-full-name "$target" 2>/dev/null) in
        yes,refs/remotes/*) check_tracking "$target" ;;
        esac
        commit=$("$git" rev-parse --quiet --verify "$target^{commit}") && check_move "$commit"
    done
}

case $(pwd -P)/ in "$workspace"/*) ;; *) exit 0 ;; esac
"$git" rev-parse --git-dir >/dev/null 2>&1 || exit 0
if alias=$("$git" config "alias.$1" 2>/dev/null); then
    shift
    set -f
    set -- $alias "$@"
    set +f
fi
verb=$1
shift
case $verb in
add) check_config; name_files_left_out ;;
restore | stash | tag) check_config ;;
am | cherry-pick | commit | pull | push | revert | !*) check_config; check_hooks ;;
checkout | merge | rebase | switch) check_config; check_hooks; check_switch "$@" ;;
reset) check_config; check_switch "$@" ;;
esac
exit 0
