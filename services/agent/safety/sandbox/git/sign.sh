#!/bin/sh
# Stands in for gpg, gpgsm and ssh-keygen. The keys are hidden here, so signing.py signs, outside the sandbox.
files=${0%/*} program=${0##*/} input=- key=
case " $* " in
*" -bsau "*) key=$3 ;;
" -Y sign "*) key=$6 && for input do :; done ;;
*) exec "$program" "$@" ;; # to verify needs no secret
esac
case $program,$key in
ssh-keygen,*/.git_signing_key_tmp*) key=key::$(cat "$key") ;;
ssh-keygen,[!/]*) key=$PWD/$key ;;
esac

until mkdir "$files/signing" 2>/dev/null; do sleep 0.1; done
trap 'rmdir "$files/signing"' EXIT
{ printf '%s\n%s\n' "$program" "$key" && cat "$input" && printf '\0'; } >"$files/request"
{ read -r status && IFS= read -r signature && IFS= read -r messages; } <"$files/reply"
if [ "$input" = - ]; then printf %b "$signature"; else printf %b "$signature" >"$input.sig"; fi
printf %b "$messages" >&2
exit "$status"
