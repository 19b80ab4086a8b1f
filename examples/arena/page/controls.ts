// Keys and fingers. The finger that has been down longest steers, and each further one dashes as it lands.
import type {Client} from 'molt-client';

import type {Api} from './api';
import type {Point, Scene} from './scene';

const directions = new Map<string, Point>([
  ['KeyW', {x: 0, y: -1}],
  ['KeyA', {x: -1, y: 0}],
  ['KeyS', {x: 0, y: 1}],
  ['KeyD', {x: 1, y: 0}],
  ['ArrowUp', {x: 0, y: -1}],
  ['ArrowLeft', {x: -1, y: 0}],
  ['ArrowDown', {x: 0, y: 1}],
  ['ArrowRight', {x: 1, y: 0}],
]);

export class Controls {
  /** Only during a game. */
  private client: Client<Api>|undefined;
  private readonly keys = new Map<string, Point>();
  /** Where each is in the window, in the order that they landed. */
  private readonly pointers = new Map<number, Point>();
  private sent: Point = {x: 0, y: 0};

  constructor(private readonly scene: Scene) {
    addEventListener('keydown', event => this.press(event));
    addEventListener('keyup', event => this.keys.delete(event.code));
    addEventListener('blur', () => this.letGo());

    const {canvas} = scene;
    const place = (event: PointerEvent) => this.pointers.set(event.pointerId, {x: event.clientX, y: event.clientY});
    canvas.addEventListener('pointerdown', event => {
      canvas.setPointerCapture(event.pointerId);
      if (place(event).size > 1) this.dash();
    });
    canvas.addEventListener('pointermove', event => this.pointers.has(event.pointerId) && place(event));
    for (const type of ['pointerup', 'pointercancel'] as const) {
      canvas.addEventListener(type, event => this.pointers.delete(event.pointerId));
    }
  }

  take(client: Client<Api>): void {
    this.client = client;
    this.sent = {x: 0, y: 0};
  }

  release(): void {
    this.client = undefined;
    this.letGo();
  }

  /** With no socket, nothing is queued: it would come too late, and the next tick steers anew. */
  steer(): void {
    const {x, y} = this.way();
    const length = Math.max(1, Math.hypot(x, y));
    const wanted = {x: Math.round(100 * x / length), y: Math.round(100 * y / length)};
    if (this.client?.state !== 'open' || (wanted.x === this.sent.x && wanted.y === this.sent.y)) return;
    this.client.send('Steer', this.sent = wanted);
  }

  private dash(): void {
    this.steer();
    if (this.client?.state === 'open') this.client.send('Dash', {});
  }

  private way(): Point {
    const [pointer] = this.pointers.values();
    const own = this.scene.ownShip();
    if (!pointer || !own) return [...this.keys.values()].reduce((a, b) => ({x: a.x + b.x, y: a.y + b.y}), {x: 0, y: 0});
    const goal = this.scene.locate(pointer);
    return {x: (goal.x - own.x) / 100, y: (goal.y - own.y) / 100};
  }

  private press(event: KeyboardEvent): void {
    const direction = directions.get(event.code);
    if (!this.client || event.ctrlKey || event.metaKey || event.altKey || (!direction && event.code !== 'Space'))
      return;
    event.preventDefault();
    if (direction) {
      this.keys.set(event.code, direction);
      this.steer();
    } else if (!event.repeat) {
      this.dash();
    }
  }

  private letGo(): void {
    this.keys.clear();
    this.pointers.clear();
    this.steer();
  }
}
