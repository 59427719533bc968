# Shell functions for the tests. Each starts a server that ends with the calling shell, and sets $SERVER to its URL.

# start_debuginfod FOLDER returns once elfutils's server has indexed the files there, which all have DWARF.
start_debuginfod() {
  local port file id
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  DEBUGINFOD_URLS= debuginfod -F -t 0 -g 0 -d "index-$port" -p "$port" "$1" >debuginfod.out 2>&1 </dev/null &
  trap "kill -9 $! 2>/dev/null || true" EXIT
  SERVER=http://127.0.0.1:$port
  for file in "$1"/*; do
    id=$(readelf -n "$file" 2>/dev/null | sed -n 's/.*Build ID: //p')
    await_answer "$port" "/buildid/$id/debuginfo" ' 200 OK'
  done
  await_answer "$port" /metrics 'thread_busy{role="scan"} 0'
}

await_answer() {
  for _ in $(seq 1200); do
    if grep -aqF "$3" <(exec 2>/dev/null 3<>"/dev/tcp/127.0.0.1/$1" && printf 'GET %s HTTP/1.0\r\n\r\n' "$2" >&3 && cat <&3); then
      return
    fi
    sleep 0.05
  done
  echo "no answer to $2" >&2
  return 1
}

# start_https FOLDER serves its files under a certificate that ./authority.pem signed.
start_https() {
  local new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
  $new -subj /CN=authority -keyout authority.key -out authority.pem 2>/dev/null
  $new -subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null
  mkfifo port
  python3 -c '
import functools, http.server, ssl, sys
server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1]))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()' "$1" >port 2>https.out </dev/null &
  trap "kill -9 $! 2>/dev/null || true" EXIT
  SERVER=https://127.0.0.1:$(head -1 port)
}
