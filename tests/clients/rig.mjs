// The client as the build has packaged it, a proxy between it and a node, and numbers drawn from the seed in SEED.
import {once} from 'node:events';
import {createRequire} from 'node:module';
import net from 'node:net';

export const {Client, MoltError, Session} =
    await import(`${process.env.MOLT_BUILD_DIR}/js/node_modules/molt-client/dist/index.js`);
export const WebSocket = createRequire(import.meta.url)('ws');

let seed = Number(process.env.SEED ?? 1);
export const below = bound => (seed = seed * 48271 % 0x7fffffff) % bound;

/** `relay(link, bytes, to)` is to pass on what either end has sent. */
export async function startProxy(relay = (link, bytes, to) => to.write(bytes), port = process.env.PORT) {
  const links = new Set();
  const server = net.createServer({noDelay: true}, client => {
    const node = net.connect({host: '127.0.0.1', port, noDelay: true});
    const link = {client, node, isCut: false};
    links.add(link);
    for (const [from, to] of [[client, node], [node, client]]) {
      from.on('data', bytes => link.isCut || proxy.relay(link, bytes, to));
      from.on('error', () => undefined);
      from.on('close', () => link.isCut || to.end());
    }
    node.on('close', () => links.delete(link));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    relay,
    url: `ws://127.0.0.1:${server.address().port}`,
    cut: () => links.forEach(link => [link.client, link.node].forEach(end => end.destroy())),
    /** What is under way still passes. */
    stop() {
      server.close();
      for (const link of links)
        if (link.isCut) link.node.destroy();
    },
  };
  return proxy;
}

export function stateOf(client, wanted) {
  return new Promise(
      resolve => client.state === wanted ? resolve() : client.onState(state => state === wanted && resolve()));
}
