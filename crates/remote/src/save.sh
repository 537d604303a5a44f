# Writes stdin, which must be $2 bytes long, to the file $1.
exec 2>&1
exit_with_error() { echo "$1"; exit 1; }

target=$(readlink -m -- "$1")
directory=$(dirname -- "$target")
[ -d "$directory" ] || exit_with_error "the directory $directory does not exist"
if [ -e "$target" ]; then
    [ -f "$target" ] || exit_with_error "it is not a regular file"
    [ -w "$target" ] || exit_with_error "permission denied"
fi

# The temporary file is accessed by its descriptor, because the web user may be able to replace its path.
temp_file=$(mktemp -u -- "$directory/.melbis-XXXXXXXXXX")
new_mode=$(printf %o $((0666 & ~$(umask))))
umask 077
set -o noclobber
{ exec 3>"$temp_file"; } 2>/dev/null || exit_with_error "no file can be created in $directory"
trap 'rm -f -- "$temp_file"' EXIT
head -c "$2" >&3 || exit
[ "$(stat -Lc %s /dev/fd/3)" = "$2" ] || exit_with_error "the upload was truncated"
sync /dev/fd/3
trap '' HUP TERM PIPE

if [ ! -e "$target" ]; then
    chown --reference="$directory" /dev/fd/3 2>/dev/null
    chmod "$new_mode" /dev/fd/3 && mv -fT -- "$temp_file" "$target"
    exit
fi

# A rename would leave other hard links to the file, and containers that mount it, on the old content.
is_shared() {
    [ "$(stat -c %h -- "$target")" -gt 1 ] ||
        cat /proc/[0-9]*/mountinfo 2>/dev/null | path=${target// /\\040} awk '
            BEGIN { path = ENVIRON["path"] }
            $5 == path || $4 != "/" && substr(path, length(path) - length($4) + 1) == $4 { found = 1; exit }
            END { exit !found }'
}
if ! is_shared && chown --reference="$target" /dev/fd/3 2>/dev/null; then
    cp --attributes-only --preserve=mode -- "$target" /dev/fd/3 && mv -fT -- "$temp_file" "$target"
elif cat /dev/fd/3 1<>"$target" && truncate -s "$2" -- "$target"; then
    echo "melbis: in place"
else
    trap - EXIT
    exit_with_error "it may be partially written; the complete new content is in $temp_file"
fi
