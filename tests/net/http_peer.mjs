// Asks site.cpp a few things with Node's own client, and prints what it sees: http_peer.mjs PORT CA_FILE
import {once} from 'node:events';
import {readFileSync} from 'node:fs';
import https from 'node:https';
import {text} from 'node:stream/consumers';

const agent = new https.Agent({keepAlive: true, maxSockets: 1, ca: readFileSync(process.argv[3]), family: 4});
const sockets = new Set();

async function ask(method, path, ...chunks) {
  const request = https.request({host: 'localhost', port: process.argv[2], method, path, agent});
  for (const chunk of chunks) request.write(chunk);
  const [response] = await once(request.end(), 'response');
  sockets.add(response.socket);
  return [String(response.statusCode), await text(response)];
}

console.log(...await ask('POST', '/order', '{"id": 9007199254740993}'));
console.log(...await ask('POST', '/body', 'chu', 'nks'));
console.log(...await ask('HEAD', '/count'));
const [status, body] = await ask('GET', '/upload');
console.log(status, String(body.length));
console.log((await ask('POST', '/order', '[]'))[0]);
console.log(`${sockets.size} connection`);
agent.destroy();
