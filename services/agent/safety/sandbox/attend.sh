# attend.sh REPORT LINGERS COMMAND...: in a process namespace, runs a command and reports as subreaper.py does.
exec 3>>"$1" 4>&2 2>/dev/null
lingers=$2
shift 2
others() {
    for process in /proc/[0-9]*; do
        case ${process#/proc/} in 1 | $$) continue ;; esac
        read -r name <"$process/comm" && names="$names $name"
    done
}
trap : TERM
(exec "$@" 2>&4 3>&- 4>&-)
status=$?
names=
others
echo "$status$names" >&3
while [ -n "$lingers" ] && [ -n "$names" ]; do
    sleep 0.5
    names=
    others
done
exit $status
