// Plays the arena of each node in PORTS, through a proxy that cuts sockets at any byte. A broken promise ends it.
// It prints a line of JSON for each session that ends, and its counts at each SIGUSR2, once every player has had a
// tick.
import assert from 'node:assert/strict';
import {setTimeout as sleep} from 'node:timers/promises';

import {below, Client, startProxy, WebSocket} from '../clients/rig.mjs';

const playersPerNode = 8;
const patience = 120_000;

const counts = {
  'client sockets cut': 0,
  'logins': 0,
  'logins refused': 0,
  'ticks': 0,
  'answers': 0
};
const print = line => console.log(JSON.stringify(line));
const all = new Set();
let awaited = new Set();
process.on('SIGUSR2', () => awaited = new Set(all));

function cutSometimes(link, bytes, to) {
  link.left ??= below(4) ? below(60_000) : below(1500);
  if ((link.left -= bytes.length) >= 0) return to.write(bytes);
  counts['client sockets cut']++;
  link.isCut = true;
  to.write(bytes.subarray(0, link.left), () => [link.client, link.node].forEach(end => end.destroy()));
}

/** What an account's entity has stored, or 0 if it cannot be asked now. */
async function savedScore(port, name) {
  try {
    const response = await fetch(`http://127.0.0.1:${port}/scores/${name}`, {signal: AbortSignal.timeout(1000)});
    return response.ok ? (await response.json()).points : 0;
  } catch {
    return 0;
  }
}

/**
 * Plays until the session ends, and gives whether it was welcomed. `player.saved` is a score that may never be lost.
 */
async function playSession(client, player, port) {
  let [id, tick, score] = [undefined, undefined, player.saved];
  client.on('Welcome', ({you}) => {
    assert.equal(id, undefined, `${player.name} is welcomed twice`);
    id = you;
    counts.logins++;
  });
  client.on('Tick', ({n, players}) => {
    assert.equal(n, (tick ?? n - 1) + 1, `${player.name} misses a tick, or has one twice`);
    const points = players.find(row => row[0] === id)[3];
    assert.ok(points >= score, `the score of ${player.name} falls from ${score} to ${points}`);
    [tick, score] = [n, points];
    counts.ticks++;
    if (awaited.delete(player) && awaited.size === 0) print({counts});
  });

  try {
    await client.request('LogIn', {name: player.name, password: 'soak'});
  } catch (error) {
    assert.match(error.code, /^(closed|unavailable)$/);
    counts['logins refused']++;
    return false;
  }
  let answered = 0;
  for (let number = 0; client.state !== 'closed'; number++) {
    client.request('Steer', {x: below(201) - 100, y: below(201) - 100}).then(() => {
      assert.equal(number, answered++, `an answer to ${player.name} is missing, or out of order`);
      counts.answers++;
    }, error => assert.equal(error.code, 'closed', error.message));
    if (below(10) === 0) client.send('Dash', {});
    if (below(20) === 0) savedScore(port, player.name).then(points => player.saved = Math.max(player.saved, points));
    await sleep(100);
  }
  return id !== undefined;
}

async function play(player, node, url, port) {
  all.add(player);
  for (;; await sleep(200)) {
    const began = Date.now();
    const client = new Client(url, {WebSocket, minBackoff: 20, maxBackoff: 200, timeout: patience});
    const welcomed = await playSession(client, player, port);
    if (welcomed) print({ended: {node, from: began, to: Date.now(), reason: client.reason}});
    client.close();
  }
}

for (const [node, port] of process.env.PORTS.split(' ').entries()) {
  const {url} = await startProxy(cutSometimes, port);
  for (let seat = 0; seat < playersPerNode; seat++) play({name: `p${node}-${seat}`, saved: 0}, node, url, port);
}
print({ready: true});
