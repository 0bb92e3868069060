# shellcheck shell=bash
# Sourced by every script.

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the running script and fails.
usage() {
    sed -n '1d; /^#/!q; s/^# \?//p' "$0" >&2
    exit 2
}

# Prints the folder for this user's private servers and tools. Others may pass through it, because
# root's servers run as another user.
scratch_folder() {
    local folder=${MDRIFT_TMPDIR:-/tmp}/mdrift-$EUID
    (umask 066 && mkdir -p "$folder")
    [[ -O $folder && ! -L $folder ]] || die "$folder is not yours: set MDRIFT_TMPDIR"
    echo "$folder"
}
