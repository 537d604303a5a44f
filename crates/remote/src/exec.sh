# Reads a script into $script, and starts a watchdog for it. $2 is its length in bytes, $3 its timeout in seconds.
#
# The script arrives on stdin, so it may have any length and stays out of the process list. Stdin then stays
# open: an early EOF means that the caller has cancelled, timed out or disconnected, and the script is killed.
exec 2>&1 3<&0 </dev/null
LC_ALL=C IFS= read -r -N "$2" -u 3 script || exit 125
(
    (
        read -r -t "$3" -u 3
        # A script that has finished leaves its background jobs running.
        kill -0 $$ || exit
        trap '' TERM
        watchdog_pid=$BASHPID
        for signal in TERM KILL; do
            # The session also contains children that have a process group of their own, such as `timeout`.
            kill -$signal $(pgrep -s $$ | grep -vx $watchdog_pid) $$ -$$
            sleep 2
        done
    ) >/dev/null 2>&1 &
)
exec 3<&-
set --
