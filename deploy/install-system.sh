#!/bin/sh
# Installs whatever is missing of the programs that Floorline runs on, from Debian's packages.
#
#   deploy/install-system.sh             Python's venv module, Postgres, RabbitMQ and Mosquitto
#   deploy/install-system.sh --node      and Node.js with npm, for the tools that check JavaScript
#   deploy/install-system.sh --tests     and three browsers, Caddy, Compose, promtool, Tinyproxy, GnuTLS and PgBouncer
#
# Floorline runs private copies of the servers, so the system-wide ones are neither started nor enabled.
set -eu

PYTHON=${PYTHON:-python3}
POLICY=/usr/sbin/policy-rc.d
NO_CLUSTER=/etc/postgresql-common/createcluster.d/floorline.conf
SERVERS="postgresql rabbitmq-server mosquitto epmd caddy prometheus pgbouncer dbus"

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Prints those of the system-wide servers that this machine does not have yet.
absent_servers() {
    for server in $SERVERS; do
        [ -e "/etc/init.d/$server" ] || [ -e "/lib/systemd/system/$server.service" ] || printf '%s ' "$server"
    done
}

# Debian starts a server as it installs it, unless the policy script forbids that.
hold_back() {
    [ ! -e "$POLICY" ] || [ -e "$POLICY.before-floorline" ] || mv "$POLICY" "$POLICY.before-floorline"
    cat >"$POLICY" <<POLICY
#!/bin/sh
for word in "\$@"; do
    case " $1 " in *" \${word%.*} "*) exit 101 ;; esac
done
[ ! -x $POLICY.before-floorline ] || exec $POLICY.before-floorline "\$@"
POLICY
    chmod 755 "$POLICY"
    mkdir -p "${NO_CLUSTER%/*}"
    echo "create_main_cluster = false" >"$NO_CLUSTER"
}

put_back() {
    rm -f "$POLICY" "$NO_CLUSTER"
    [ ! -e "$POLICY.before-floorline" ] || mv "$POLICY.before-floorline" "$POLICY"
    for server in $1; do
        [ ! -e "/etc/init.d/$server" ] || update-rc.d "$server" disable
        rm -f /etc/systemd/system/*.wants/"$server".service /etc/systemd/system/*.wants/"$server".socket
    done
    [ ! -d /run/systemd/system ] || systemctl daemon-reload
}

install_as_root() {
    new_servers=$(absent_servers)
    trap 'put_back "$new_servers"' EXIT
    trap 'exit 130' HUP INT TERM
    hold_back "$new_servers"
    export DEBIAN_FRONTEND=noninteractive
    apt-get -qq update || echo "Some package lists could not be refreshed; going on with the others." >&2
    apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 install --no-install-recommends --no-remove "$@"
}

if [ "${1:-}" = --as-root ]; then
    shift
    install_as_root "$@"
    exit
fi

"$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Floorline needs Python 3.11 or later. Install it, or name yours: make PYTHON=python3.13"

# The stack's own list of programs decides what is missing, so the two cannot disagree.
missing=$("$PYTHON" -I "$(dirname "$0")/../libs/cli/floorline_cli/stack/programs.py")
want() { missing=$(printf '%s\n%s' "$missing" "$1" | sed '/^$/d'); }
"$PYTHON" -c 'import ensurepip' 2>/dev/null ||
    want "$("$PYTHON" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])') Python's venv module"
if [ "${1:-}" = --node ]; then
    if command -v node >/dev/null; then
        node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)' ||
            fail "The JavaScript checks need Node.js 18 or later. Put a newer one first on PATH."
    else
        want "nodejs Node.js 18 or later"
    fi
    command -v npm >/dev/null || want "npm npm"
fi
if [ "${1:-}" = --tests ]; then
    command -v chromium-headless-shell >/dev/null || want "chromium-headless-shell Chromium's headless shell"
    command -v firefox-esr >/dev/null || want "firefox-esr Firefox ESR"
    command -v WebKitWebDriver >/dev/null || want "webkit2gtk-driver WebKitGTK's WebDriver"
    command -v xvfb-run >/dev/null || want "xvfb Xvfb"
    command -v xauth >/dev/null || want "xauth xauth"
    command -v caddy >/dev/null || want "caddy Caddy"
    command -v openssl >/dev/null || want "openssl OpenSSL"
    command -v tinyproxy >/dev/null || want "tinyproxy-bin Tinyproxy"
    command -v gnutls-cli >/dev/null || want "gnutls-bin GnuTLS"
    [ -x /usr/sbin/pgbouncer ] || command -v pgbouncer >/dev/null || want "pgbouncer PgBouncer"
    command -v docker-compose >/dev/null || docker compose version >/dev/null 2>&1 ||
        want "docker-compose Docker Compose (no engine is needed)"
    # Debian 12 has promtool only inside Prometheus's own package.
    command -v promtool >/dev/null ||
        want "$(grep -qs '^12' /etc/debian_version && echo prometheus || echo promtool) Prometheus's promtool"
fi
[ -n "$missing" ] || exit 0

packages=$(echo "$missing" | cut -d ' ' -f 1 | sort -u | xargs)
list=$(echo "$missing" | cut -d ' ' -f 2- | sed 's/^/  - /')
command -v apt-get >/dev/null ||
    fail "Floorline needs these, and can install them only on Debian:" "$list" \
        "Install them with this system's package manager (Debian calls them: $packages), then run make again."

printf '%s\n' "Installing from Debian's packages ($packages):" "$list" \
    "No system-wide server is started or enabled."
# shellcheck disable=SC2086  # one argument for each package
if [ "$(id -u)" = 0 ]; then
    install_as_root $packages
elif command -v sudo >/dev/null; then
    sudo sh "$0" --as-root $packages
else
    fail "That needs root, and there is no sudo here. As root, run: sh $0 --as-root $packages"
fi
