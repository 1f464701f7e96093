# Defines the shell function that the manual's examples use. It needs curl and jq.
#
#   . docs/examples/api.sh
#   api SERVICE METHOD PATH [BODY [CURL_OPTION...]]
#
# It calls the local stack in $STACK (.floorline by default) as its admin. For a deployment, set
# FLOORLINE_URL and FLOORLINE_TOKEN.

api() (
    service=$1 method=$2 target=$3 body=${4:-}
    shift $(($# < 4 ? $# : 4))
    if [ -n "${FLOORLINE_URL:-}" ]; then
        url=${FLOORLINE_URL%/}/$service
        token=${FLOORLINE_TOKEN:?Set it to a token for FLOORLINE_URL}
    else
        stack=${STACK:-.floorline}/stack.json
        url=$(jq -r --arg name "$service" '.urls[$name] // error("no service is named \($name)")' "$stack") || exit
        token=${FLOORLINE_TOKEN:-$(jq -r .adminToken "$stack")}
    fi
    [ -z "$body" ] || set -- --header "Content-Type: application/json" --data-binary "$body" "$@"
    curl --silent --show-error --fail-with-body --globoff --write-out '\n' \
        --header "Authorization: Bearer $token" --request "$method" "$@" "$url$target"
)
