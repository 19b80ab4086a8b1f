// Counts with site.cpp while the proxy cuts each socket after a random number of bytes: in its handshake, within a
// frame or between two. It ends after 1,000 cuts and SIGUSR2, and prints what it has seen.
import assert from 'node:assert/strict';

import {below, Client, startProxy, stateOf, WebSocket} from './rig.mjs';

let cuts = 0;
let isCutting = false;
let mayEnd = false;
process.on('SIGUSR2', () => mayEnd = true);

const proxy = await startProxy((link, bytes, to) => {
  link.left ??= below(2) ? below(1500) : below(30_000);
  if (!isCutting || bytes.length <= link.left) {
    if (isCutting) link.left -= bytes.length;
    return to.write(bytes);
  }
  cuts++;
  link.isCut = true;
  to.write(bytes.subarray(0, link.left), () => {
    link.client.destroy();
    // Otherwise the node is not told, and the next socket has to displace this one. It would wait out a handshake.
    if (below(2) || link.node.bytesRead < 300) link.node.destroy();
  });
});

const client = new Client(proxy.url, {WebSocket, minBackoff: 1, maxBackoff: 1, timeout: 240_000, silence: 60_000});
await stateOf(client, 'open');
isCutting = true;

const paddingOf = number => Buffer.alloc(number * 7919 % (number % 50 ? 200 : 5000), number);
let [requests, replies, pushes] = [0, 0, 0];
client.on('Counted', ({number, padding}) => {
  assert.equal(number, pushes++);
  assert.deepEqual(Buffer.from(padding), paddingOf(number));
});

async function count() {
  while (cuts < 1000 || !mayEnd) {
    const number = requests++;
    assert.equal(await client.request('Count', {number, padding: paddingOf(number)}), number);
    assert.equal(number, replies++);
  }
}
await Promise.all(Array.from({length: 20}, count));

isCutting = false;
await client.request('Mirror', {});
assert.equal(pushes, requests);
client.close();
console.log(JSON.stringify({cuts, pushes}));
proxy.stop();
