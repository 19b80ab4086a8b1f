// Draws the arena. It runs one tick behind the server, and glides from the last tick but one to the last.
import type {Rules} from './api';

export interface Point {
  x: number;
  y: number;
}

export interface Player extends Point {
  id: number;
  name: string;
  drone: boolean;
  score: number;
  dashing: number;
  recharging: number;
  stunned: number;
}

interface Moving extends Point {
  from: Point;
}

interface Ship extends Player, Moving {
  heading: number;
  trail: Point[];
}

interface Orb extends Moving {
  gold: boolean;
}

interface Spark extends Point {
  gold: boolean;
  born: number;
}

/** In CSS pixels to a unit. Where the whole arena would be smaller than the least, the view follows the player. */
const zoom = {
  least: 0.45,
  closest: 0.65
};
/** In CSS pixels. */
const smallestName = 12;

export class Scene {
  rules: Pick<Rules, 'width'|'height'|'tick'|'radius'|'orbRadius'|'goldEvery'|'magnet'> =
      {width: 1600, height: 900, tick: 50, radius: 0, orbRadius: 0, goldEvery: 1, magnet: 0};
  private readonly pen: CanvasRenderingContext2D;
  private readonly sprites = new Map<string, HTMLCanvasElement>();
  /** In CSS pixels. */
  private view = {scale: 1, x: 0, y: 0};
  private you = 0;
  private ships = new Map<number, Ship>();
  private orbs: Orb[] = [];
  private sparks: Spark[] = [];
  private tickTime = 0;

  constructor(readonly canvas: HTMLCanvasElement) {
    this.pen = canvas.getContext('2d') as CanvasRenderingContext2D;
  }

  reset(you: number): void {
    this.you = you;
    this.ships = new Map();
    this.orbs = [];
  }

  ownShip(): Ship|undefined {
    return this.ships.get(this.you);
  }

  colourOf(player: Player): string {
    if (player.id === this.you) return '#4df0c0';
    const colours = ['#ff6b9d', '#a78bfa', '#5ea8ff', '#ff6b6b', '#c5e84f', '#f078f0', '#ff9457'];
    return player.drone ? '#7f8db8' : colours[player.id % colours.length];
  }

  update(players: Player[], orbs: [number, number][]): void {
    this.tickTime = performance.now();
    this.sparks = this.sparks.filter(spark => this.tickTime - spark.born < 500);
    this.ships = new Map(players.map(player => {
      const old = this.ships.get(player.id) || {...player, heading: 0, trail: []};
      const [dx, dy] = [player.x - old.x, player.y - old.y];
      const heading = Math.hypot(dx, dy) > 2 ? Math.atan2(dy, dx) : old.heading;
      const from = {x: old.x, y: old.y};
      return [player.id, {...player, from, heading, trail: [...old.trail.slice(-13), from]}];
    }));
    this.orbs = orbs.map(([x, y], i) => {
      const old = this.orbs[i] || {x, y};
      const gold = i % this.rules.goldEvery === 0;
      const taken = Math.hypot(x - old.x, y - old.y) > 60;
      if (taken) this.sparks.push({x: old.x, y: old.y, gold, born: this.tickTime});
      return {x, y, gold, from: taken ? {x, y} : {x: old.x, y: old.y}};
    });
  }

  /** From a place in the window to one in the arena. */
  locate(place: Point): Point {
    const box = this.canvas.getBoundingClientRect();
    const {scale, x, y} = this.view;
    return {x: (place.x - box.left - x) / scale, y: (place.y - box.top - y) / scale};
  }

  draw(time: number): void {
    const share = Math.min(1, Math.max(0, (time - this.tickTime) / this.rules.tick));
    const glide = ({from, x, y}: Moving) => ({x: from.x + (x - from.x) * share, y: from.y + (y - from.y) * share});
    const own = this.ownShip();
    this.fit(own ? glide(own) : {x: this.rules.width / 2, y: this.rules.height / 2});
    this.drawFloor();
    for (const ship of this.ships.values()) this.drawWake(ship, glide(ship), time);
    this.orbs.forEach((orb, i) => this.drawOrb(orb, glide(orb), time / 300 + i));
    for (const spark of this.sparks) this.drawSpark(spark, Math.max(0, time - spark.born) / 500);
    for (const ship of this.ships.values()) this.drawShip(ship, glide(ship), time);
  }

  private fit(focus: Point): void {
    const {canvas, pen, rules} = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(size => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, {width, height});
    const ratios = [canvas.clientWidth / rules.width, canvas.clientHeight / rules.height];
    const whole = Math.min(...ratios);
    const scale = whole >= zoom.least ? whole : Math.max(zoom.least, Math.min(zoom.closest, Math.max(...ratios)));
    const offset = (room: number, extent: number, at: number) => {
      const spare = room - extent * scale;
      return spare >= 0 ? spare / 2 : Math.min(0, Math.max(spare, room / 2 - at * scale));
    };
    const x = offset(canvas.clientWidth, rules.width, focus.x);
    const y = offset(canvas.clientHeight, rules.height, focus.y);
    this.view = {scale, x, y};
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.transform(scale, 0, 0, scale, x, y);
    pen.lineCap = pen.lineJoin = 'round';
  }

  private stroke(colour: string, width: number, alpha: number, trace: (pen: CanvasRenderingContext2D) => void): void {
    Object.assign(this.pen, {strokeStyle: colour, lineWidth: width, globalAlpha: alpha});
    this.pen.beginPath();
    trace(this.pen);
    this.pen.stroke();
    this.pen.globalAlpha = 1;
  }

  private line(from: Point, to: Point, colour: string, width: number, alpha: number): void {
    this.stroke(colour, width, alpha, pen => {
      pen.moveTo(from.x, from.y);
      pen.lineTo(to.x, to.y);
    });
  }

  private ring(at: Point, radius: number, colour: string, width: number, alpha: number): void {
    this.stroke(colour, width, alpha, pen => pen.arc(at.x, at.y, radius, 0, 2 * Math.PI));
  }

  /** A gradient for each orb in each frame would be slow, so each colour's is drawn once. */
  private glow(at: Point, radius: number, colour: string): void {
    let sprite = this.sprites.get(colour);
    if (!sprite) {
      sprite = Object.assign(document.createElement('canvas'), {width: 128, height: 128});
      const pen = sprite.getContext('2d') as CanvasRenderingContext2D;
      const fade = pen.createRadialGradient(64, 64, 0, 64, 64, 64);
      for (const [stop, alpha] of [[0, 'b0'], [0.4, '38'], [1, '00']] as const) fade.addColorStop(stop, colour + alpha);
      pen.fillStyle = fade;
      pen.fillRect(0, 0, 128, 128);
      this.sprites.set(colour, sprite);
    }
    this.pen.drawImage(sprite, at.x - radius, at.y - radius, 2 * radius, 2 * radius);
  }

  private drawFloor(): void {
    const {width, height} = this.rules;
    this.pen.fillStyle = '#0d1430';
    this.pen.fillRect(0, 0, width, height);
    for (let x = 0; x <= width; x += 100) this.line({x, y: 0}, {x, y: height}, '#18224a', 1.5, 1);
    for (let y = 0; y <= height; y += 100) this.line({x: 0, y}, {x: width, y}, '#18224a', 1.5, 1);
    for (const radius of [100, 300]) this.ring({x: width / 2, y: height / 2}, radius, '#1c2858', 3, 1);
  }

  private drawOrb(orb: Orb, at: Point, phase: number): void {
    const colour = orb.gold ? '#ffcb52' : '#58c4ff';
    const radius = this.rules.orbRadius * (orb.gold ? 1.2 : 0.75) * (1 + 0.12 * Math.sin(phase));
    const tail = {x: at.x + 3 * (orb.from.x - orb.x), y: at.y + 3 * (orb.from.y - orb.y)};
    this.line(at, tail, colour, radius, 0.4);
    this.glow(at, radius * 4, colour);
    this.ring(at, radius / 2, colour, radius, 1);
    this.ring(at, radius / 4, '#ffffff', radius / 2, 0.9);
  }

  private drawSpark(spark: Spark, age: number): void {
    if (age < 1) this.ring(spark, 12 + 46 * age, spark.gold ? '#ffcb52' : '#58c4ff', 4 * (1 - age), 1 - age);
  }

  private drawWake(ship: Ship, at: Point, time: number): void {
    const colour = this.colourOf(ship);
    const points = [...ship.trail, at];
    for (let first = 0; first < points.length - 1; first += 2) {
      const width = this.rules.radius * (ship.dashing ? 1.2 : 0.7) * (first + 2) / points.length;
      this.stroke(colour, width, 0.09, pen => points.slice(first).forEach(({x, y}) => pen.lineTo(x, y)));
    }
    if (this.rules.magnet <= 0 || ship.stunned) return;
    const pull = 1 - (time / 1400 + ship.id / 3) % 1;
    const own = ship.id === this.you;
    this.ring(at, this.rules.magnet * pull, colour, 2, (own ? 0.7 : 0.3) * (1 - pull));
    if (!own) return;
    this.pen.setLineDash([4, 12]);
    this.ring(at, this.rules.magnet, colour, 3, 0.7);
    this.pen.setLineDash([]);
  }

  private drawShip(ship: Ship, at: Point, time: number): void {
    const {pen, rules: {radius}} = this;
    const colour = this.colourOf(ship);
    this.glow(at, radius * (ship.dashing ? 4 : 2.8), colour);
    pen.save();
    pen.translate(at.x, at.y);
    pen.rotate(ship.stunned ? time / 70 : ship.heading);
    this.stroke(ship.stunned ? '#ffffff' : colour, 4, 1, () => {
      for (const [x, y] of [[1.15, 0], [-0.8, 0.85], [-0.4, 0], [-0.8, -0.85]]) pen.lineTo(x * radius, y * radius);
      pen.closePath();
      pen.fillStyle = ship.drone ? '#0d1430' : colour;
      pen.fill();
    });
    this.ring({x: radius / 6, y: 0}, radius / 10, ship.drone ? colour : '#0d1430', radius / 5, 1);
    pen.restore();
    const size = Math.max(19, smallestName / this.view.scale);
    const widest = 13 * size;
    Object.assign(pen, {font: `600 ${size}px system-ui, sans-serif`, textAlign: 'center'});
    pen.fillStyle = ship.drone ? colour : '#e6ecff';
    const margin = Math.min(widest, pen.measureText(ship.name).width) / 2 + 8;
    const x = Math.min(Math.max(at.x, margin), this.rules.width - margin);
    pen.fillText(ship.name, x, at.y < 2 * radius + size ? at.y + radius + size + 7 : at.y - radius - 14, widest);
  }
}
