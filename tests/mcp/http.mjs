// The reference server over HTTP. Its own launcher listens on every interface and takes no token.
// Usage: node http.mjs NODE_MODULES TOKEN. Prints the port.
import { randomUUID } from "node:crypto";
import http from "node:http";

const [modules, token] = process.argv.slice(2);
const load = (path) => import(`${modules}/@modelcontextprotocol/${path}.js`);
const { createServer } = await load("server-everything/dist/server/index");
const { StreamableHTTPServerTransport } = await load("sdk/dist/esm/server/streamableHttp");

const sessions = new Map();

async function newSession() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await createServer().server.connect(transport);
  return transport;
}

const listener = http.createServer(async (request, response) => {
  const { authorization, "mcp-session-id": id } = request.headers;
  if (authorization !== `Bearer ${token}`) {
    return response.writeHead(401).end(`${authorization} is wrong`);
  }
  await (sessions.get(id) ?? (await newSession())).handleRequest(request, response);
});
listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
