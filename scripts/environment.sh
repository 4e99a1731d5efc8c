# Finds or installs what the tests need besides Rust, and exports where it is. Source it from the project's root.
# Set VACSIM_PG_BIN to the directory of `initdb` to choose the server, and VACSIM_BROWSER to Chromium, Chrome or Edge.
private=$PWD/target/postgresql
prometheus=$PWD/target/prometheus

# Prints the first directory with a server of a version that vacsim knows.
find_server() {
    for directory in "$(pg_config --bindir 2>/dev/null)" "$(dirname "$(command -v initdb || echo /none/initdb)")" \
        /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin \
        /usr/local/pgsql/bin "$private/bin"; do
        [ -x "$directory/initdb" ] || continue
        case $("$directory/postgres" --version 2>/dev/null) in
            *") 1"[3-9]*) echo "$directory" && return ;;
        esac
    done
    return 1
}

find_browser() {
    for browser in chromium chromium-browser google-chrome google-chrome-stable microsoft-edge \
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" /Applications/Chromium.app/Contents/MacOS/Chromium; do
        "$browser" --version >/dev/null 2>&1 && command -v "$browser" && return
    done
    return 1
}

apt_install() {
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
    echo "Installing $* with apt-get" >&2
    apt-get update -q || true
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@"
}

install_server() {
    apt_install postgresql && return
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            echo "Installing PostgreSQL from conda-forge into target/postgresql" >&2
            "$conda" create -qy -p "$private" -c conda-forge "postgresql>=13,<20" && return
        fi
    done
    return 1
}

# Debian's package is only unpacked, since installing it would start a service.
unpack_prometheus() {
    command -v apt-get >/dev/null || return 1
    echo "Unpacking Prometheus into target/prometheus" >&2
    mkdir -p "$prometheus"
    (
        cd "$prometheus"
        apt-get download -q prometheus || { apt-get update -q && apt-get download -q prometheus; } || exit 1
        # Later releases of Debian have a package for it.
        apt-get download -q promtool 2>/dev/null || true
        for package in *.deb; do dpkg-deb -x "$package" . && rm "$package" || exit 1; done
    )
}

if [ -z "${VACSIM_PG_BIN:-}" ]; then
    VACSIM_PG_BIN=$(find_server || { install_server >&2 && find_server; }) || {
        echo "The tests need a PostgreSQL server, 13 or later, and none could be found or installed." >&2
        echo "Install PostgreSQL or micromamba, or set VACSIM_PG_BIN to the directory of initdb." >&2
        exit 1
    }
fi
if [ -z "${VACSIM_BROWSER:-}" ]; then
    VACSIM_BROWSER=$(find_browser || { apt_install chromium fonts-liberation >&2 && find_browser; }) ||
        echo "No browser could be found or installed, so its test will fail. Install Chromium, or set VACSIM_BROWSER." >&2
fi
PATH=$PATH:/usr/sbin:$prometheus/usr/bin
{ command -v prometheus && command -v promtool; } >/dev/null || unpack_prometheus >&2 ||
    echo "Prometheus and promtool could not be found or installed, so their tests will fail." >&2
command -v pgbouncer >/dev/null || apt_install pgbouncer >&2 ||
    echo "PgBouncer could not be found or installed, so its test will fail." >&2
command -v jq >/dev/null || apt_install jq >&2 ||
    echo "jq could not be found or installed, so the test of the scripts for Cloud SQL will fail." >&2
export PATH VACSIM_PG_BIN VACSIM_BROWSER
