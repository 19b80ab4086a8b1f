// The connection, the controls and the panels. Names reach the page only as textContent and fillText.
/* global Scene */

const byId = id => document.getElementById(id);
const scene = new Scene(byId('scene'));

const farewells = {
  bad_name: 'A name has 1 to 20 characters.',
  bad_password: 'A password has 1 to 256 bytes.',
  wrong_password: 'That name is taken, and this is not its password.',
  busy: 'Too many are logging in. Try again soon.',
  full: 'Every map is full. Try again soon.',
  replaced: 'You have logged in somewhere else.',
  closing: 'The map has closed.',
  unavailable: 'The server cannot reach its records. Try again soon.',
};
const ruleLabels = {
  magnet: 'Magnet range',
  speed: 'Speed',
  orb: 'Blue orb',
  gold: 'Gold orb',
  hit: 'Hit'
};
const directions = {
  KeyW: [0, -1],
  KeyA: [-1, 0],
  KeyS: [0, 1],
  KeyD: [1, 0],
  ArrowUp: [0, -1],
  ArrowLeft: [-1, 0],
  ArrowDown: [0, 1],
  ArrowRight: [1, 0],
};

/** Set from the welcome until the connection closes. */
let game = null;
let pointer = null;
const keys = new Set();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function announce(text) {
  Object.assign(byId('news'), {textContent: text, hidden: false});
  clearTimeout(game.newsTimer);
  game.newsTimer = setTimeout(() => byId('news').hidden = true, 10000);
}

function showLeaders(players) {
  const ranked = [...players].sort((a, b) => b.score - a.score || a.id - b.id);
  byId('leaders').replaceChildren(...ranked.slice(0, 10).map(player => {
    const row = element(
        'li', {className: player.id === game.you ? 'you' : ''}, element('bdi', {textContent: player.name}),
        element('span', {textContent: player.score}));
    row.style.setProperty('--colour', scene.colourOf(player));
    return row;
  }));
}

function showStatus() {
  const seconds = Math.floor((Date.now() - game.since) / 1000);
  const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
  const upgrades = `${game.upgrades} live upgrade${game.upgrades === 1 ? '' : 's'}`;
  byId('status').textContent = `map ${game.map} · connected for ${clock} · ${upgrades}`;
}

function steer() {
  let [x, y] = [...keys].reduce(([sumX, sumY], key) => [sumX + directions[key][0], sumY + directions[key][1]], [0, 0]);
  const own = scene.ships.get(game.you);
  if (pointer && own) [x, y] = [(pointer.x - own.x) / 100, (pointer.y - own.y) / 100];
  const length = Math.max(1, Math.hypot(x, y));
  const command = `steer ${Math.round(100 * x / length)} ${Math.round(100 * y / length)}`;
  // Said again now and then, since the gate closes a silent client.
  if (command === game.steering && Date.now() - game.steered < 30000) return;
  Object.assign(game, {steering: command, steered: Date.now()});
  game.socket.send(command);
}

const handlers = {
  welcome({you, map}, socket) {
    game = {socket, you, map, since: Date.now(), upgrades: 0, rules: null, roster: new Map()};
    scene.reset(you);
    byId('door').hidden = true;
    byId('status').className = 'live';
  },

  rules(rules) {
    const before = game.rules || rules;
    const changed = Object.keys(rules).filter(key => rules[key] !== before[key]);
    if (game.rules) {
      game.upgrades++;
      const changes = changed.map(key => `${ruleLabels[key] || key} ${before[key]} → ${rules[key]}`);
      announce(['Upgraded live', ...changes].join(' · '));
    }
    game.rules = scene.rules = rules;
    byId('rules').replaceChildren(...Object.entries(ruleLabels).map(([key, label]) => {
      const className = changed.includes(key) ? 'changed' : '';
      return element('div', {className}, element('dt', {textContent: label}), element('dd', {textContent: rules[key]}));
    }));
  },

  joined({players}) {
    for (const [id, name, drone] of players) game.roster.set(id, {name, drone});
  },

  tick({players: rows, orbs}) {
    const players = rows.map(([id, x, y, score, dashing, recharging,
                               stunned]) => ({...game.roster.get(id), id, x, y, score, dashing, recharging, stunned}));
    game.roster = new Map(players.map(({id, name, drone}) => [id, {name, drone}]));
    scene.update(players, orbs);
    const own = scene.ships.get(game.you);
    byId('score').textContent = own.score;
    byId('dash').firstChild.style.width = `${100 * (1 - own.recharging / game.rules.recharge)}%`;
    showLeaders(players);
    showStatus();
    steer();
  },

  bye({why}) {
    byId('problem').textContent = farewells[why] || `The server closed the connection: ${why}.`;
  },
};

byId('login').addEventListener('submit', event => {
  event.preventDefault();
  byId('problem').textContent = '';
  byId('play').disabled = true;
  const socket = new WebSocket(`${location.protocol === 'https:' ? 'wss' : 'ws'}://${location.host}/`);
  socket.onopen = () => socket.send(`login\n${byId('name').value.normalize()}\n${byId('password').value}`);
  socket.onmessage = ({data}) => {
    const frame = JSON.parse(data);
    handlers[frame.type]?.(frame, socket);
  };
  socket.onclose = () => {
    if (!byId('problem').textContent) byId('problem').textContent = 'There is no connection to the server.';
    game = null;
    Object.assign(byId('status'), {className: '', textContent: 'not connected'});
    byId('play').disabled = byId('door').hidden = false;
  };
});

addEventListener('keydown', event => {
  if (!game || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.code in directions) {
    keys.add(event.code);
  } else if (event.code !== 'Space') {
    return;
  }
  event.preventDefault();
  steer();
  if (event.code === 'Space' && !event.repeat) game.socket.send('dash');
});
addEventListener('keyup', event => keys.delete(event.code));
addEventListener('blur', () => keys.clear());

for (const type of ['pointerdown', 'pointermove', 'pointerup', 'pointercancel']) {
  byId('scene').addEventListener(type, event => {
    if (type === 'pointerdown') event.target.setPointerCapture(event.pointerId);
    if (event.isPrimary) {
      pointer = event.buttons ? scene.locate(event.clientX, event.clientY) : null;
    } else if (type === 'pointerdown') {
      game?.socket.send('dash');  // a second finger
    }
  });
}

requestAnimationFrame(function frame(time) {
  scene.draw(time);
  requestAnimationFrame(frame);
});
