// All that is shown around the field: the score, the leaders, the rules, the connection and the news.
import type {State} from 'molt-client';

import type {Rules, Welcome} from './api';
import {byId, element} from './dom';
import type {Player, Scene} from './scene';

const ruleLabels = new Map<keyof Rules, string>([
  ['magnet', 'Magnet range'],
  ['speed', 'Speed'],
  ['orb', 'Blue orb'],
  ['gold', 'Gold orb'],
  ['hit', 'Hit'],
]);

interface Game extends Welcome {
  since: number;
  upgrades: number;
  rules?: Rules;
}

export class Panels {
  private game: Game|undefined;
  private state: State = 'closed';
  /** Of a tick that has not been drawn. After a resume, hundreds come between two frames. */
  private players: Player[]|undefined;
  private newsTimer: number|undefined;

  constructor(private readonly scene: Scene) {}

  begin(welcome: Welcome): void {
    this.game = {...welcome, since: Date.now(), upgrades: 0};
  }

  update(players: Player[]): void {
    this.players = players;
  }

  draw(): void {
    const {game, players} = this;
    this.players = undefined;
    if (!game?.rules || !players) return;
    const ranked = [...players].sort((a, b) => b.score - a.score || a.id - b.id);
    const place = ranked.findIndex(player => player.id === game.you);
    const own = ranked[place];
    byId('score').textContent = String(own.score);
    byId('rank').textContent = `rank ${place + 1} of ${ranked.length}`;
    byId('charge').style.width = `${100 * (1 - own.recharging / game.rules.recharge)}%`;
    byId('leaders').replaceChildren(...ranked.slice(0, 10).map(player => {
      const row = element(
          'li', player === own ? 'you' : '', element('bdi', '', player.name),
          element('span', '', String(player.score)));
      row.style.setProperty('--colour', this.scene.colourOf(player));
      return row;
    }));
    this.showStatus();
  }

  showConnection(state: State): void {
    this.draw();  // the last tick has the final score
    this.state = state;
    byId('notice').hidden = state !== 'reconnecting';
    if (state === 'closed') {
      this.game = undefined;
      byId('news').hidden = true;
    }
    this.showStatus();
  }

  showRules(rules: Rules): void {
    if (!this.game) return;
    const before = this.game.rules ?? rules;
    // A map also resumes when its code moves to another process, which is no news.
    if (this.game.rules && rules.build === before.build) return;
    this.game.rules = rules;
    const changed =
        (Object.keys(rules) as (keyof Rules)[]).filter(key => key !== 'build' && rules[key] !== before[key]);
    if (rules !== before) {
      const isUpgrade = rules.build > before.build;
      if (isUpgrade) this.game.upgrades++;
      const changes = changed.map(key => `${ruleLabels.get(key) ?? key} ${before[key]} → ${rules[key]}`);
      this.announce([isUpgrade ? 'Upgraded live' : 'Rolled back live', ...changes].join(' · '));
    }
    byId('rules').replaceChildren(...[...ruleLabels].map(([key, label]) => {
      return element(
          'div', changed.includes(key) ? 'changed' : '', element('dt', '', label),
          element('dd', '', String(rules[key])));
    }));
  }

  private announce(text: string): void {
    Object.assign(byId('news'), {textContent: text, hidden: false});
    clearTimeout(this.newsTimer);
    this.newsTimer = setTimeout(() => byId('news').hidden = true, 10_000);
  }

  private showStatus(): void {
    const {game} = this;
    if (!game || this.state !== 'open') {
      Object.assign(
          byId('status'),
          {className: '', textContent: this.state === 'reconnecting' ? 'reconnecting' : 'not connected'});
      return;
    }
    const seconds = Math.floor((Date.now() - game.since) / 1000);
    const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
    const upgrades = `${game.upgrades} live upgrade${game.upgrades === 1 ? '' : 's'}`;
    Object.assign(
        byId('status'), {className: 'live', textContent: `map ${game.map} · connected for ${clock} · ${upgrades}`});
  }
}
