// The connection: logging in, and what the server pushes.
import {Client, MoltError} from 'molt-client';

import type {Api} from './api';
import {Controls} from './controls';
import {Door} from './door';
import {Panels} from './panels';
import {Scene} from './scene';

/** Ticks come 20 times a second, so this much silence is trouble. */
const silence = 2000;
const patience = {
  connecting: 4000,
  loggingIn: 15_000
};

const noAnswer = 'The server does not answer. Try again soon.';
const farewells = new Map([
  ['replaced', 'You have logged in somewhere else.'],
  ['closing', 'The map has closed.'],
  ['unavailable', 'The server cannot reach its records. Try again soon.'],
  ['expired', 'The connection was lost for too long, or the server has restarted. Your score is saved.'],
  ['frame_too_large', 'That name or password is far too long.'],
]);

const scene = new Scene(document.querySelector('canvas') as HTMLCanvasElement);
const panels = new Panels(scene);
const controls = new Controls(scene);
const door = new Door(play);

function play(name: string, password: string): void {
  const client = new Client<Api>(
      `${location.protocol === 'https:' ? 'wss' : 'ws'}://${location.host}/`, {silence, maxBackoff: 2000});
  let problem: string|undefined;
  const giveUp = (why: string|undefined) => {
    problem ??= why;
    client.close();
  };
  setTimeout(() => client.state === 'connecting' && giveUp(noAnswer), patience.connecting);

  client.request('LogIn', {name, password}, {timeout: patience.loggingIn}).catch((error: MoltError) => {
    if (error.code !== 'closed') giveUp(error.code === 'timeout' ? noAnswer : error.message);
  });
  client.on('Bye', ({why}) => giveUp(farewells.get(why) ?? `The server closed the connection: ${why}.`));
  client.onState(state => {
    panels.showConnection(state);
    if (state !== 'closed') return;
    controls.release();
    const reason = client.reason ?? '';
    // Later, so that a refusal which came just before has been heard of.
    setTimeout(() => door.open(problem ?? farewells.get(reason) ?? `The server closed the connection: ${reason}.`));
  });
  follow(client);
}

function follow(client: Client<Api>): void {
  let roster = new Map<number, {name: string, drone: boolean}>();

  client.on('Welcome', welcome => {
    scene.reset(welcome.you);
    panels.begin(welcome);
    door.close();
    controls.take(client);
  });
  client.on('Rules', rules => {
    scene.rules = rules;
    panels.showRules(rules);
  });
  client.on('Joined', ({players}) => {
    for (const [id, name, drone] of players) roster.set(id, {name, drone});
  });
  client.on('Tick', ({players: rows, orbs}) => {
    const players = rows.map(([id, x, y, score, dashing, recharging, stunned]) => {
      const {name = '', drone = false} = roster.get(id) ?? {};
      return {id, name, drone, x, y, score: Number(score), dashing, recharging, stunned};
    });
    roster = new Map(players.map(player => [player.id, player]));
    scene.update(players, orbs);
    panels.update(players);
    controls.steer();
  });
}

requestAnimationFrame(function frame(time) {
  scene.draw(time);
  panels.draw();
  requestAnimationFrame(frame);
});
