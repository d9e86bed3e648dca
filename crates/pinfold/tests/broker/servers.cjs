// servers.cjs FOLDER: the far ends of the broker's tests, on loopback. Prints their ports as JSON, adds each request to
// FOLDER/requests, and ends with its input.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const http2 = require("node:http2");
const net = require("node:net");
const zlib = require("node:zlib");

process.chdir(process.argv[2]);
const secret = process.argv[3];
const ports = {};
const log = (entry) => fs.appendFileSync("requests", `${JSON.stringify(entry)}\n`);
const loginOf = ({ authorization = "" }) => (/^basic /i.test(authorization) ? atob(authorization.slice(6)) : authorization);
const json = (response, value, type = "application/json") => response.writeHead(200, { "content-type": type }).end(JSON.stringify(value));
const bodyOf = async (request) => Buffer.concat(await request.toArray());

function git(request, response, url) {
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: process.cwd(),
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "me",
    REQUEST_METHOD: request.method,
    PATH_INFO: url.pathname,
    QUERY_STRING: url.search.slice(1),
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    GIT_PROTOCOL: request.headers["git-protocol"],
  };
  const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "inherit"] });
  request.pipe(backend.stdin.on("error", () => {}));
  let head = Buffer.alloc(0);
  backend.stdout.on("data", function first(chunk) {
    head = Buffer.concat([head, chunk]);
    const end = head.indexOf("\r\n\r\n");
    if (end < 0) return;
    const { Status = "200", ...fields } = Object.fromEntries(String(head.subarray(0, end)).split("\r\n").map((line) => line.split(": ")));
    response.writeHead(parseInt(Status), fields).write(head.subarray(end + 4));
    backend.stdout.off("data", first).pipe(response);
  });
}

async function lfs(request, response, url) {
  const body = await bodyOf(request);
  const file = url.pathname.slice(1);
  if (url.pathname.endsWith("/batch")) {
    const { operation, objects } = JSON.parse(body);
    const action = (oid) => ({ href: `https://localhost:${ports.https}/lfs/${oid}`, header: { Authorization: `Object ${secret}` } });
    json(response, { objects: objects.map((each) => ({ ...each, actions: { [operation]: action(each.oid) } })) }, "application/vnd.git-lfs+json");
  } else if (url.pathname.includes("/locks")) {
    response.writeHead(404).end();
  } else {
    if (request.method === "PUT") fs.writeFileSync(file, body);
    response.end(request.method === "GET" ? fs.readFileSync(file) : "");
  }
}

// An id is the repository that it belongs to.
async function graphql(request, response) {
  const { query, variables = {} } = JSON.parse(await bodyOf(request));
  if (/^\s*mutation/.test(query)) log({ mutation: query.match(/\{\s*(\w+)/)[1] });
  const repository = { id: `${variables.owner}/${variables.name}`, name: variables.name, owner: { login: variables.owner }, hasIssuesEnabled: true };
  const answers = {
    Owners: { nodes: variables.ids?.map((nameWithOwner) => ({ __typename: "Repository", nameWithOwner })) },
    RepositoryInfo: { repository },
    IssueCreate: { createIssue: { issue: { url: "https://forge.test/issue/1" } } },
  };
  json(response, { data: answers[query.match(/(?:query|mutation) (\w+)/)?.[1]] ?? { viewer: { login: "me" } } });
}

async function answer(request, response) {
  const url = new URL(request.url, "https://any");
  const [, first] = url.pathname.split("/");
  const login = loginOf(request.headers);
  log({ method: request.method, url: request.url, login, version: request.httpVersion, connection: request.socket.remotePort });
  if (first !== "public" && !login.includes(secret)) return response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
  if (first === "lfs" || url.pathname.includes("/info/lfs/")) return lfs(request, response, url);
  if (url.pathname.includes(".git/")) return git(request, response, url);
  if (url.pathname === "/api/graphql") return graphql(request, response);
  if (first === "files") return fs.readFile(url.pathname.slice(1).replace(/\/$/, "/index"), (error, content) => response.writeHead(error ? 404 : 200, { "content-type": "text/html" }).end(content));
  if (first === "redirect") return response.writeHead(302, { location: `http://localhost:${ports.other}/public` }).end();
  if (first === "gzip") return response.writeHead(200, { "content-encoding": "gzip" }).end(zlib.gzipSync(login));
  if (first === "events") {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(`data: ${login.slice(0, -5)}`);
    return setTimeout(() => response.write(`${login.slice(-5)}\n\n`), 50);
  }
  response.setHeader("x-echo", request.headers.authorization ?? "");
  json(response, { ok: true, login, size: (await bodyOf(request)).length });
}

function upgrade(request, socket) {
  log({ method: "upgrade", login: loginOf(request.headers) });
  socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
  socket.on("data", (data) => socket.end(`${data} ${request.headers.authorization}`));
}

// A proxy that leads every name to the server above.
function tunnel(request, socket) {
  log({ method: "CONNECT", url: request.url });
  const far = net.connect(ports.https, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
  socket.on("error", () => {}).pipe(far.on("error", () => {})).pipe(socket);
}

const servers = {
  https: http2.createSecureServer({ key: fs.readFileSync("key"), cert: fs.readFileSync("certificate"), allowHTTP1: true }, answer).on("upgrade", upgrade),
  other: http.createServer(answer).on("connect", tunnel),
  ssh: net.createServer({ pauseOnConnect: true }, (socket) => {
    spawn("/usr/sbin/sshd", ["-i", "-f", "sshd_config"], { stdio: [socket, socket, "ignore"] }).on("spawn", () => socket.destroy());
  }),
};
const listen = ([name, server]) => new Promise((done) => server.listen(0, "127.0.0.1", () => done((ports[name] = server.address().port))));
Promise.all(Object.entries(servers).map(listen)).then(() => console.log(JSON.stringify(ports)));
process.stdin.on("end", () => process.exit()).resume();
