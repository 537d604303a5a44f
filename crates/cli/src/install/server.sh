# The steps of `install --server`. One call of a function is appended, and its last line of output is its result.
# The caller prepends sites.sh, and sets $engine_directory (relative to the site root)
# and $executable_path (relative to $engine_directory).
set -eu
exit_with_error() { echo "$1"; exit 1; }

# find_site [SITE]
find_site() {
    if [ $# = 1 ]; then
        is_site "$1" || exit_with_error "$1 is not the root of a Melbis site: it lacks config.json or units/"
        realpath -- "$1"
        return
    fi
    local site found_sites=()
    for site in "${site_candidates[@]}"; do
        if is_site "$site" && [ ! -L "$site" ]; then found_sites+=("$site"); fi
        if [ "${found_sites[*]}" = /var/melbis/www ]; then break; fi
    done
    [ ${#found_sites[@]} != 0 ] || exit_with_error "no Melbis site is in the default locations. Specify its root with --root"
    [ ${#found_sites[@]} = 1 ] || exit_with_error "there are several Melbis sites: ${found_sites[*]}. Specify one with --root"
    realpath -- "${found_sites[0]}"
}

# find_domain SITE: the server_name in the default installation's nginx.conf, if there is one.
find_domain() {
    echo
    sed -n 's/^[[:space:]]*server_name[[:space:]]\+\([[:alnum:]][[:alnum:].-]*\).*/\1/p' "$1/../nginx.conf" 2>/dev/null | head -n 1
}

# is_installed SITE
is_installed() {
    local engine_path=$1/$engine_directory
    if [ ! -e "$engine_path" ] && [ ! -L "$engine_path" ]; then
        echo no
    elif [ ! -L "$engine_path" ] && [ -d "$engine_path" ] && { [ -d "$engine_path/private/runner" ] || [ -z "$(ls -A -- "$engine_path")" ]; }; then
        echo yes
    else
        exit_with_error "$engine_path was not created by melbis-mcp, so it is not modified. Move it elsewhere"
    fi
}

# create_staging_directory SITE SUBDIRECTORY…: on the site's file system, and inaccessible to the web server.
create_staging_directory() {
    local site=$1 staging_directory
    shift
    find "$site" -mindepth 1 -maxdepth 1 -name ".$engine_directory-*" -mmin +60 -exec rm -rf -- {} +
    staging_directory=$(mktemp -d -- "$site/.$engine_directory-XXXXXX")
    (cd "$staging_directory" && umask 022 && mkdir -p -- new "$@")
    echo "$staging_directory"
}

# activate_engine STAGING_DIRECTORY SITE VERSION MODE FILE [MODE FILE]…
activate_engine() {
    local staging_directory=$1 site=$2 version=$3
    shift 3
    cd "$staging_directory/new"
    while [ $# != 0 ]; do
        chmod "$1" -- "$2"
        shift 2
    done
    # Only root can change the owner. A failure is ignored, because the web user needs only read access.
    chown -R --reference="$site" . 2>/dev/null || true
    [ "$("./$executable_path" --version 2>/dev/null)" = "$version" ] ||
        exit_with_error "the engine does not run on this $(uname -sm) machine. It needs Linux on the processor that it was built for, and a site on a file system without noexec"
    [ ! -e "$site/$engine_directory" ] || mv -T -- "$site/$engine_directory" "$staging_directory/old"
    mv -T -- "$staging_directory/new" "$site/$engine_directory"
}

# roll_back_install STAGING_DIRECTORY SITE: works from any point of the steps above.
roll_back_install() {
    if [ ! -e "$1/new" ]; then mv -T -- "$2/$engine_directory" "$1/new"; fi
    if [ -e "$1/old" ]; then mv -T -- "$1/old" "$2/$engine_directory"; fi
    remove_staging_directory "$1"
}

# uninstall_engine STAGING_DIRECTORY SITE
uninstall_engine() {
    mv -T -- "$2/$engine_directory" "$1/old"
    remove_staging_directory "$1"
}

# remove_staging_directory STAGING_DIRECTORY
remove_staging_directory() { rm -rf -- "$1"; }
