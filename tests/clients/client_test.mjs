// The client against site.cpp, whose max_frame is 1,000.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {test} from 'node:test';
import {inspect} from 'node:util';

import {Client, MoltError, Session, startProxy, stateOf, WebSocket} from './rig.mjs';

function scenario(name, options, body, Kind = Client) {
  test(name, {timeout: 60_000}, async () => {
    const proxy = await startProxy();
    const client = new Kind(proxy.url, {WebSocket, minBackoff: 5, timeout: 60_000, silence: 60_000, ...options});
    const states = [client.state];
    client.onState(state => states.push(state));
    try {
      await body(client, proxy, states);
    } finally {
      client.close();
      proxy.cut();
      proxy.stop();
    }
  });
}

/** As a server that hangs, it takes bytes and answers nothing. Returns the function that ends that. */
function mute(proxy) {
  const {relay} = proxy;
  proxy.relay = link => link.isCut = true;
  return () => proxy.relay = relay;
}

scenario('values come back exactly', {}, async client => {
  for (const [low, high] of [[-(2n ** 63n), 2n ** 64n - 1n], [-(2 ** 40), Number.MAX_SAFE_INTEGER], [-1, 2n ** 53n]]) {
    const byName = Object.fromEntries([['__proto__', 1], ['ninebytes', 2]]);
    const sent = {low, high, real: 2 ** 40, bytes: Uint8Array.of(0, 255), by_name: byName, note: '\u{1f980}'};
    assert.deepEqual(await client.request('Mirror', sent), sent);
  }
  assert.equal((await client.request('Mirror', {note: undefined})).note, null);
  await assert.rejects(client.request('Mirror', {high: 2n ** 64n}), {code: 'bad_message'});
});

scenario('errors have their code, and nothing of the server is told or reached', {}, async client => {
  await assert.rejects(client.request('Act', {what: 'refuse'}), new MoltError('too_poor', 'not enough gold'));
  for (const what of ['throw', 'store', 'call']) {
    await assert.rejects(
        client.request('Act', {what}), new MoltError('handler_failed', 'the server could not handle the request'));
  }
  await assert.rejects(
      client.request('Mirror', {low: 'x'}), {code: 'bad_message', message: /^low: expected an integer/});
  await assert.rejects(client.request('Release', {}), {code: 'unhandled'});
  await assert.rejects(client.request('Act', {what: 'x'.repeat(1000)}), {code: 'frame_too_large'});
  assert.equal(await client.request('Act', {what: 'nothing'}), 'done');
  client.send('Release', {});
  await stateOf(client, 'closed');
  assert.equal(client.reason, 'bad_frame');
});

scenario('a request that times out before there is a socket is never sent', {}, async (client, proxy) => {
  await stateOf(client, 'open');
  await assert.rejects(client.request('Act', {what: 'wait'}, {timeout: 20}), {code: 'timeout', message: /no answer/});
  proxy.cut();
  await stateOf(client, 'reconnecting');
  await assert.rejects(client.request('Act', {what: 'never'}, {timeout: 0}), {code: 'timeout', message: /never sent/});
  assert.equal(await client.request('Act', {what: 'nothing'}), 'done');
});

scenario('a server that hangs is noticed, and the session goes on after it', {silence: 1000}, async (client, proxy) => {
  await stateOf(client, 'open');
  const mend = mute(proxy);
  const answer = client.request('Act', {what: 'nothing'});
  await stateOf(client, 'reconnecting');
  mend();
  assert.equal(await answer, 'done');
});

scenario(
    'a close comes after the last push, fails what is pending, and is final', {}, async (client, proxy, states) => {
      const pushes = [];
      client.on('Counted', ({number}) => pushes.push(number));
      client.on('Counted', () => pushes.push('removed'))();
      await assert.rejects(client.request('Act', {what: 'close'}), {code: 'closed'});
      assert.deepEqual([pushes, states, client.reason], [[7], ['connecting', 'open', 'closed'], 'game_over']);
      assert.throws(() => client.send('Act', {}), {code: 'closed'});
    });

scenario(
    'a paused connection still answers pings, and its client stops at the window',
    {silence: 2000, maxBuffered: 400_000}, async (client, proxy, states) => {
      await client.request('Act', {what: 'pause'});
      let pings = 0;
      const pinged = new Promise(resolve => proxy.relay = (link, bytes, to) => {
        if (to === link.node && bytes.length === 7 && ++pings === 3) resolve();
        to.write(bytes);
      });
      const flood = () => {
        for (let i = 0; i < 1000; i++) client.send('Mirror', {note: 'x'.repeat(900)});
      };
      assert.throws(flood, {code: 'buffer_full'});
      await pinged;
      assert.deepEqual(states, ['connecting', 'open']);
    });

scenario('a small buffer is freed as the server takes what was sent', {maxBuffered: 8000}, async client => {
  for (let i = 0; i < 100; i++) await client.request('Mirror', {note: 'x'.repeat(900)});
});

scenario('a session carries text, and does not show its token', {}, async session => {
  session.send('\ufeffhéllo');
  assert.equal(await new Promise(resolve => session.onFrame(resolve)), '\ufeffhéllo');
  assert.doesNotMatch(inspect(session, {depth: 1, showHidden: true}), /token/);
}, Session);

test('the waits between sockets double up to the limit', async () => {
  const sockets = [];
  class Refused extends EventTarget {
    constructor() {
      super();
      sockets.push(this);
    }
    close() {
      return undefined;
    }
  }
  const realTimeout = globalThis.setTimeout;
  const timers = [];
  globalThis.setTimeout = (run, delay) => void timers.push({run, delay});
  try {
    new Session('ws://unused', {WebSocket: Refused});
    for (const longest of [100, 200, 400, 800, 1600, 3200, 5000, 5000]) {
      sockets.at(-1).dispatchEvent(new Event('error'));
      const {run, delay} = timers.at(-1);
      assert(delay >= longest / 2 && delay <= longest, `${delay} of ${longest}`);
      run();
    }
  } finally {
    globalThis.setTimeout = realTimeout;
  }
});

test('a server that does not know the token says so', {timeout: 60_000}, async () => {
  const socket = new WebSocket(`ws://127.0.0.1:${process.env.PORT}`, 'molt.1');
  await once(socket, 'open');
  socket.send(Buffer.alloc(45, 1));
  const [code, reason] = await once(socket, 'close');
  assert.deepEqual([code, String(reason)], [1000, 'expired']);
});
